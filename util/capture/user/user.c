// SPDX-License-Identifier: GPL-2.0
#include "capture/user/user.h"
#include "base/intern.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/user/machines.h"

#include <string.h>
#include <unistd.h>

static void take_event(struct user_source *user, const struct user_event *event)
{
	struct lock_event out = {
		.measure = event->timed.key.measure,
		.time = to_own_clock(event->end),
		.duration = event->end - event->begin,
		.failed = event->timed.key.outcome == OUTCOME_FAILED,
	};

	if (lock_contention__describe(&user->con, &event->timed.key, &event->timed.task,
				      &out.row) &&
	    out.row.key.type)
		user->opts->on_event(&out, user->opts->event_context);
}

static void on_record(struct unwinder_client *client, const struct user_record *record)
{
	struct user_source *user = container_of(client, struct user_source, client);

	if (record->kind == USER_EVENT)
		take_event(user, (const struct user_event *)record);
	else
		user->ops->on_record(user, record);
}

static void on_process(struct unwinder_client *client, struct process *process)
{
	struct user_source *user = container_of(client, struct user_source, client);

	if (user->ops->on_process)
		user->ops->on_process(user, process);
}

void user_source__poll(struct source *src)
{
	struct user_source *user = user_source__of(src);

	unwinder__poll(user->unwinder);
	lock_contention__read_stream(&user->con);
}

void user_source__catch_up(struct lock_contention *con)
{
	unwinder__catch_up(container_of(con, struct user_source, con)->unwinder);
}

struct named_stack user_source__name_stack(struct lock_contention *con, const u64 *words, size_t nr)
{
	struct user_source *user = container_of(con, struct user_source, con);

	return unwinder__name_stack(user->unwinder, user->ops->locking, words, nr);
}

int user_source__init(struct user_source *user, const struct user_ops *ops,
		      const struct trace_opts *opts, struct source_context *context,
		      const char *job)
{
	user->ops = ops;
	user->opts = opts;
	user->unwinder = unwinder__of(context, opts);
	user->processes = &user->unwinder->processes;
	user->client = (struct unwinder_client){ &user->con, on_record, on_process };
	return features__require(BIT(FEATURE_PRIVILEGE), job);
}

int user_source__prepare(struct user_source *user, const struct evlist *evlist, u32 least_depth)
{
	struct lock_contention *con = &user->con;
	u32 depth = trace_opts__depth(user->opts);
	int err;

	/* The stack says what is waited for, so every view needs it. */
	con->cfg->long_key = true;
	con->cfg->max_stack = MIN(MAX(depth, 1) + least_depth - 1, STACK_MAX_DEPTH);
	con->cfg->least_stack = least_depth;
	err = unwinder__join(user->unwinder, &user->client);
	return err ?: lock_contention_prepare(con, user->opts, evlist);
}

int user_source__attach(struct user_source *user, const struct evlist *evlist)
{
	struct lock_contention *con = &user->con;
	int err = lock_contention__await(con, evlist);

	err = err ?: unwinder__attach(user->unwinder, &user->client, &user->source);
	if (!err && user->ops->reads_machines)
		machines__meet_target(user->unwinder, evlist);
	if (!err && (con->cfg->times_holds || (con->cfg->is_metered && user->uprobes.program)))
		uprobes__calibrate(&user->uprobes, user->processes);
	con->trap_ns = user->uprobes.trap_ns;
	return err ?: lock_contention__attach_sched(con);
}

struct mapped_file *user_source__open_command(struct user_source *user,
					      const struct workload *command)
{
	const char *name = command->name;
	const char *search = getenv("PATH") ?: "/usr/bin:/bin";
	char *path = xstrcopy(strchr(name, '/') ? "" : search), *rest = path, *dir;
	struct mapped_file *file = NULL;

	while (!file && (dir = strsep(&rest, ":"))) {
		const char *candidate = *dir ? internf("%s/%s", dir, name) : name;

		if (!access(candidate, X_OK))
			file = processes__open(user->processes, candidate, basename(name));
	}
	free(path);
	return file;
}

void user_source__start(struct source *src, struct window *window)
{
	lock_contention_start(&user_source__of(src)->con, window);
}

void user_source__look_at(struct source *src, u32 id __maybe_unused, struct present *present)
{
	lock_contention__look_at(&user_source__of(src)->con, present);
}

void user_source__stop(struct source *src)
{
	lock_contention_stop(&user_source__of(src)->con);
}

bool user_source__hand_over(struct source *src)
{
	user_source__of(src)->con.has_handed_over = true;
	user_source__stop(src);
	return true;
}

int user_source__read(struct source *src, struct profile *into)
{
	struct user_source *user = user_source__of(src);
	int err = lock_contention_read(&user->con, into);

	lock_contention__report_cost(&user->con, user->uprobes.trap_ns, into);
	profile__merge_notes(into, &user->remarks);
	unwinder__report(user->unwinder, into);
	return err;
}

void user_source__release(struct user_source *user)
{
	uprobes__release(&user->uprobes);
	lock_contention_finish(&user->con);
	unwinder__leave(user->unwinder, &user->client);
	profile__clear(&user->remarks);
}
