// SPDX-License-Identifier: GPL-2.0
/* Who is blocked right now, and by whom. */
#include "base/msg.h"
#include "base/sink.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "output/blocked.h"
#include "source/blocked.h"

#include <unistd.h>

#define EXIT_DEADLOCK 3
#define SECOND_LOOK_US 100000

int cmd_stuck(int argc, char **argv)
{
	struct snapshot before = {}, now = {};
	struct evlist evlist = {};
	struct sink *sink = NULL;
	struct options opts;
	size_t deadlocks = 0;
	int err = options__parse(&opts, CMD_STUCK, "stuck -p PID [OPTIONS]", argc, argv);

	if (err < 0)
		return parse_exit_status(err);
	if (opts.target.pids.nr != 1) {
		pr_err("stuck looks at one process: give -p PID");
		options__release(&opts);
		return EXIT_USAGE;
	}
	err = evlist__create_maps(&evlist, &opts.target);
	err = err ?: sink__open("--output", opts.output, STDOUT_FILENO, &sink);
	err = err ?: snapshot__take(&before, &evlist, &opts.trace);
	if (!err) {
		usleep(SECOND_LOOK_US);
		err = snapshot__take(&now, &evlist, &opts.trace);
	}
	if (!err) {
		if (now.no_owners)
			pr_warn("the holders of kernel mutexes are unknown: %s", now.no_owners);
		deadlocks = snapshot__find_deadlocks(&now, &before);
		if (opts.format == &json_output)
			snapshot__write_json(&now, sink__file(sink));
		else
			snapshot__write_text(&now, sink__file(sink));
		err = sink__commit(sink);
	}
	sink__close(sink);
	snapshot__release(&before);
	snapshot__release(&now);
	evlist__release(&evlist);
	options__release(&opts);
	if (exit_status(err) != EXIT_SUCCESS)
		return exit_status(err);
	return deadlocks ? EXIT_DEADLOCK : EXIT_SUCCESS;
}
