// SPDX-License-Identifier: GPL-2.0
#include "output/blocked.h"
#include "base/intern.h"
#include "base/text.h"
#include "output/json.h"

#include <string.h>

static bool is_joining(const struct thread_snapshot *thread)
{
	return !strcmp(thread->type, lock_kinds[KIND_PTHREAD_JOIN].name);
}

static const char *lock_of(const struct thread_snapshot *thread)
{
	return thread->lock ?: internf("%#llx", thread->addr);
}

static void write_thread(const struct thread_snapshot *thread, FILE *out)
{
	fprintf(out, "thread %u (", thread->tid);
	text__write(out, thread->comm, "");
	fputc(')', out);
}

static void write_wait(const struct thread_snapshot *thread, FILE *out)
{
	if (is_joining(thread)) {
		fputs(" waits for a thread to end", out);
		return;
	}
	fprintf(out, " waits%s for %s ", thread->has_timeout ? ", with a time limit," : "",
		thread->type);
	text__write(out, lock_of(thread), "");
}

static void write_stack(const struct stack *stack, const char *suffix, FILE *out)
{
	for (size_t i = 0; i < stack__depth(stack); i++) {
		fputs("        ", out);
		text__write(out, stack->frames[i].name, "");
		if (stack->frames[i].lines)
			text__write(out, internf(" (%s)", frame__line(&stack->frames[i])), "");
		fprintf(out, "%s\n", suffix);
	}
}

static const char *describe_state(char state)
{
	switch (state) {
	case 'R':
		return "running";
	case 'D':
		return "blocked in the kernel";
	case 'S':
		return "asleep in the kernel";
	default:
		return "stopped, or has ended";
	}
}

static void write_link(const struct thread_snapshot *thread, FILE *out)
{
	write_thread(thread, out);
	if (thread->type)
		write_wait(thread, out);
	else
		fprintf(out, " is %s", describe_state(thread->state));
	fputc('\n', out);
	if (!thread->type || starts_with(thread->type, "kernel"))
		write_stack(thread->kernel_stack, " [kernel]", out);
	write_stack(thread->stack, "", out);
}

/* Down to the root blocker, or to a thread that an earlier chain has shown. */
static void write_chain(const struct snapshot *snapshot, const struct thread_snapshot *thread,
			bool *shown, FILE *out)
{
	fputc('\n', out);
	for (;;) {
		const struct thread_snapshot *holder = snapshot__thread(snapshot, thread->holder);

		shown[thread - snapshot->threads.at] = true;
		write_link(thread, out);
		if (thread->holder && !holder)
			fprintf(out, "  held by thread %u, which has ended\n", thread->holder);
		else if (!holder && thread->type && thread->is_blocked)
			fputs("  the lock does not tell who holds it\n", out);
		if (!holder)
			return;
		if (is_joining(thread))
			fputs("  that is ", out);
		else if (holder->holder)
			fputs("  held by ", out);
		else
			fputs("  held by the root blocker, ", out);
		if (shown[holder - snapshot->threads.at]) {
			write_thread(holder, out);
			fputs(": see above\n", out);
			return;
		}
		thread = holder;
	}
}

static void write_cycle(const struct snapshot *snapshot, const struct thread_snapshot *first,
			FILE *out)
{
	const struct thread_snapshot *thread = first;

	fputs("DEADLOCK: ", out);
	do {
		write_thread(thread, out);
		fputs(" -> ", out);
		text__write(out, is_joining(thread) ? thread->type : lock_of(thread), "");
		fputs(" -> ", out);
		thread = snapshot__thread(snapshot, thread->holder);
	} while (thread != first);
	write_thread(first, out);
	fputc('\n', out);
}

/* A runtime's own locks, such as Python's, look like idleness. Equal stacks share a line. */
static void write_sleepers(const struct snapshot *snapshot, FILE *out)
{
	struct alike {
		const struct thread_snapshot *first;
		size_t more;
	} * alike;
	struct map by_stack = {};

	vec__for_each(thread, &snapshot->threads) {
		const struct stack *key[] = { thread->stack, thread->kernel_stack };

		if (thread->state != 'S')
			continue;
		alike = map__get(&by_stack, key, sizeof(key), sizeof(*alike));
		alike->more += alike->first != NULL;
		alike->first = alike->first ?: thread;
	}
	if (map__size(&by_stack))
		fputs("None waits for a lock that we know. These are asleep:\n", out);
	map__for_each(alike, &by_stack) {
		fputc('\n', out);
		write_link(alike->first, out);
		if (alike->more)
			fprintf(out, "  and %zu more in the same place\n", alike->more);
	}
	map__clear(&by_stack);
}

void snapshot__write_text(const struct snapshot *snapshot, FILE *out)
{
	bool *shown = xzalloc(snapshot->threads.nr, sizeof(*shown));
	size_t blocked = 0;

	for (size_t i = 0; i < snapshot->nr_own; i++)
		blocked += snapshot->threads.at[i].is_blocked;
	fprintf(out, "Process %u: %zu of %zu threads blocked.\n", snapshot->pid, blocked,
		snapshot->nr_own);
	vec__for_each(thread, &snapshot->threads) {
		if (thread->cycle == thread->tid)
			write_cycle(snapshot, thread, out);
	}
	/* Deadlocks first. */
	for (int pass = 0; pass < 2; pass++) {
		vec__for_each(thread, &snapshot->threads) {
			if ((pass ? thread->is_blocked : thread->cycle) &&
			    !shown[thread - snapshot->threads.at])
				write_chain(snapshot, thread, shown, out);
		}
	}
	if (!blocked && !memchr(shown, true, snapshot->threads.nr))
		write_sleepers(snapshot, out);
	free(shown);
}

static json_t *thread_json(const struct thread_snapshot *thread)
{
	struct row user = { .key = { .type = thread->type,
				     .lock = thread->lock,
				     .addr = thread->addr,
				     .stack = thread->stack } };
	json_t *json = json__of_key(&user, DIM_STACK | DIM_ADDR), *kernel = json_array();

	json_object_del(json, "source");
	json__set(json, "tid", json_integer(thread->tid));
	json__set_text(json, "comm", thread->comm);
	json__set_text(json, "state", (char[]){ thread->state, '\0' });
	json__set(json, "blocked", json_boolean(thread->is_blocked));
	if (thread->holder)
		json__set(json, "holder", json_integer(thread->holder));
	for (size_t i = 0; i < stack__depth(thread->kernel_stack); i++)
		json__append(kernel, json_string(thread->kernel_stack->frames[i].name));
	json__set(json, "kernel_stack", kernel);
	return json;
}

void snapshot__write_json(const struct snapshot *snapshot, FILE *out)
{
	json_t *threads = json_array(), *deadlocks = json_array();

	vec__for_each(thread, &snapshot->threads) {
		const struct thread_snapshot *member = thread;
		json_t *cycle;

		json__append(threads, thread_json(thread));
		if (thread->cycle != thread->tid)
			continue;
		cycle = json_array();
		do {
			json__append(cycle, json_integer(member->tid));
			member = snapshot__thread(snapshot, member->holder);
		} while (member != thread);
		json__append(deadlocks, cycle);
	}
	json__dump(json_pack("{sisisoso}", "version", 1, "pid", snapshot->pid, "deadlocks",
			     deadlocks, "threads", threads),
		   0, out);
	fputc('\n', out);
}
