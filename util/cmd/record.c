// SPDX-License-Identifier: GPL-2.0
/* Runs the real perf record, with the events and settings that perf lock record gives it. */
#include "base/alloc.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "capture/bpf/features.h"
#include "cmd/commands.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const recorder[] = {
	"perf",
	"record",
	"-R",
	"-m",
	"1024",
	"-c",
	"1",
	"--synth",
	"task",
	"-e",
	"lock:contention_begin",
	"-e",
	"lock:contention_end",
	"--call-graph",
	"fp,8",
};

static const char *find_tracefs(void)
{
	const char *tracefs = proc__mount_point("tracefs"), *debugfs;

	if (tracefs)
		return tracefs;
	debugfs = proc__mount_point("debugfs");
	return debugfs ? internf("%s/tracing", debugfs) : NULL;
}

static int require_events(void)
{
	const char *tracefs = find_tracefs();
	int cause;

	if (tracefs && !access(internf("%s/events/lock/contention_begin/format", tracefs), R_OK))
		return 0;
	cause = errno;
	/* A kernel that boots in lockdown leaves tracefs empty. */
	if (features__require(BIT(FEATURE_NO_LOCKDOWN), "record"))
		return -ENOTSUP;
	if (!tracefs)
		return fail(ENOENT, "cannot record: tracefs is not mounted.\n"
				    "Mount it: mount -t tracefs none /sys/kernel/tracing");
	if (cause == ENOENT)
		return fail(ENOENT,
			    "cannot record: the kernel has no lock:contention_begin tracepoint.\n"
			    "It came with Linux 5.19.");
	return fail(EACCES, "cannot record: %s cannot be read.\nRun it as root.", tracefs);
}

int cmd_record(int argc, char **argv)
{
	const char **args;

	if (argc > 1 && (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help"))) {
		puts("\n Usage: perf locks record [OPTIONS OF perf record] [-- COMMAND]\n");
		return EXIT_SUCCESS;
	}
	if (require_events())
		return EXIT_FAILURE;
	args = xzalloc(ARRAY_SIZE(recorder) + argc, sizeof(*args));
	memcpy(args, recorder, sizeof(recorder));
	memcpy(args + ARRAY_SIZE(recorder), argv + 1, (argc - 1) * sizeof(*args));
	execvp(args[0], (char *const *)args);
	if (errno == ENOENT)
		pr_err("cannot record: there is no perf on the PATH.\n"
		       "Install it (on Debian: linux-perf), or trace live with 'contention'.");
	else
		pr_errno("cannot record: cannot run perf");
	free(args);
	return EXIT_FAILURE;
}
