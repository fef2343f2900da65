// SPDX-License-Identifier: GPL-2.0
/* A recording's events one by one, in the layout of perf script. */
#include "base/intern.h"
#include "base/msg.h"
#include "base/sink.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/perf_lock.h"
#include "input/events.h"
#include "input/perfdata/recording.h"
#include "input/perfdata/sample.h"
#include "input/replay.h"
#include "input/saved/saved.h"

#include <errno.h>
#include <unistd.h>

struct script {
	struct recording recording;
	struct sink *sink;
};

static void print_begin(const struct queued_event *event, FILE *out)
{
	static const char *const names[] = { "SPIN", "READ", "WRITE", "RT", "PERCPU", "MUTEX" };
	const char *between = "";

	fprintf(out, "lock:contention_begin: %#llx (flags=", event->lock);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (event->value & BIT(i)) {
			fprintf(out, "%s%s", between, names[i]);
			between = "|";
		}
	}
	fputs(")\n", out);
}

static void print_stack(struct kernel_symbols *symbols, const struct raw_stack *raw, FILE *out)
{
	const struct stack *stack = kernel_symbols__stack(symbols, raw->ips, raw->nr);

	for (size_t i = 0; i < stack->depth; i++) {
		fprintf(out, "\t%16llx ", stack->frames[i].addr);
		text__write(out, stack->frames[i].name, "");
		fputs(" ([kernel.kallsyms])\n", out);
	}
	fputc('\n', out);
}

static int print_event(struct recording *rec, const struct queued_event *event,
		       struct recorded_thread *thread)
{
	struct sink *sink = container_of(rec, struct script, recording)->sink;
	FILE *out = sink__file(sink);

	if (event->kind != QUEUED_SAMPLE)
		return 0;
	text__write(out, thread->comm ?: internf(":%d", (int)thread->tid), "");
	fprintf(out, " %5d ", (int)thread->tid);
	if (event->cpu != NO_CPU)
		fprintf(out, "[%03u] ", event->cpu);
	fprintf(out, "%5llu.%06llu: ", event->time / NSEC_PER_SEC,
		event->time % NSEC_PER_SEC / NSEC_PER_USEC);
	if (event->type->format.kind == TP_BEGIN) {
		print_begin(event, out);
	} else if (event->type->format.kind == TP_END) {
		fprintf(out, "lock:contention_end: %#llx (ret=%d)\n", event->lock,
			(int)event->value);
	} else if (event->lock_name) {
		fprintf(out, "%s: %#llx %s%s", event_type__name(event->type), event->lock,
			event->value & LOCKDEP_TRY ? "try " : "",
			event->value & LOCKDEP_READ ? "read " : "");
		text__write(out, event->lock_name, "");
		fputc('\n', out);
	} else {
		text__write(out, event_type__name(event->type), "");
		fputs(":\n", out);
	}
	if (event->detail)
		print_stack(rec->symbols, event->detail, out);
	return ferror(out) ? sink__commit(sink) : 0;
}

static int print_events(const struct options *opts, struct input *in)
{
	const struct replay replay = { .opts = &opts->trace,
				       .target = &opts->target,
				       .dump = opts->dump,
				       .end_stacks = true };
	struct script script = {};
	struct profile about = {};
	int err = sink__spare("--output", opts->output, opts->input);

	err = err ?: sink__open("--output", opts->output, STDOUT_FILENO, &script.sink);
	err = err ?: recording__read(&script.recording, in, &replay, print_event);
	err = err ?: sink__commit(script.sink);
	if (!err)
		recording__notes(&script.recording, &about);
	profile__for_each_note(note, &about)
		pr_warn("%s", note);
	profile__clear(&about);
	recording__release(&script.recording);
	sink__close(script.sink);
	return err;
}

int cmd_script(int argc, char **argv)
{
	struct options opts;
	struct input in;
	int err;

	if (perf_lock__pass_script_on(argc, argv))
		return EXIT_FAILURE;
	err = options__parse(&opts, CMD_SCRIPT, "script [OPTIONS]", argc, argv);
	if (err < 0)
		return parse_exit_status(err);
	err = input__open(&in, opts.input);
	if (!err && (events__has_magic(&in) || saved__has_magic(&in)))
		err = fail(EINVAL, "%s is not a perf.data; 'perf locks why -i' reads it", in.name);
	else if (!err)
		err = header__has_magic(&in) ? print_events(&opts, &in) : replay__refuse(&in);
	input__close(&in);
	options__release(&opts);
	return exit_status(err);
}
