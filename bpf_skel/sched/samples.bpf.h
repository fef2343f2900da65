/* SPDX-License-Identifier: GPL-2.0 */
/* Where the threads that run are: by each CPU's clock, and at the moment of a look. */
#ifndef PERF_LOCKS_BPF_SKEL_SAMPLES_BPF_H
#define PERF_LOCKS_BPF_SKEL_SAMPLES_BPF_H

#include "bpf_skel/sched/sleep.bpf.h"
#include "bpf_skel/sched/state.bpf.h"

/* A CPU may copy so many samples' stacks at once, and then one in so many ticks. */
#define COPIES_AT_ONCE 48
#define TICKS_FOR_A_COPY 32

/* The samples of all the target's threads have user stacks, even of those that are not followed. */
const volatile bool samples_target = false;

/*
 * In a large program most samples are at a new address, and need a copy of the stack. So there they
 * are thinned out. Returns the ticks that this one stands for, or 0 to skip it.
 */
static __always_inline __u32 weigh_tick(struct cpu_notes *notes)
{
	__u32 weight = ++notes->skipped;

	notes->debt -= !!notes->debt;
	if (notes->debt > COPIES_AT_ONCE * TICKS_FOR_A_COPY)
		return 0;
	notes->skipped = 0;
	return weight;
}

/* In an interrupt, and so never at once with another probe of this object. */
static __always_inline void send_sample(struct sample_record *sample, struct cpu_notes *notes)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *t = state_of(task);
	struct walk *walk = this_walk();
	struct stream_record *record;
	__u64 position;

	if (!t || !walk)
		return;
	if (wants_stacks(task, t->is_target) || (samples_target && t->is_target))
		sample->user_stack = user_stack_id(IN_SCHEDULER);
	if (sample->user_stack && walk->stuck && !sample->is_of_look)
		notes->debt += TICKS_FOR_A_COPY;
	name_thread(&sample->task, task);
	sample->is_target = t->is_target;
	sample->goroutine = goroutine_id(sample->task.pid, go_current(user_regs(task)));
	if (!sample->kernel_stack && !sample->user_stack)
		return;
	record = claim_record(STREAM_SAMPLE, sample->task.tid, sample->time, &position);
	if (record) {
		record->sample = *sample;
		stream_publish(record, position);
	}
}

METERED("perf_event", on_sample)
{
	struct cpu_notes *notes = tracing ? per_cpu(&cpu_notes) : NULL;
	struct sample_record sample = { .weight = notes ? weigh_tick(notes) : 0 };
	struct stack_buffer *stack = bpf_map_lookup_elem(&stack_drafts, &(__u32){ FOR_PROBE });
	long bytes;

	if (!stack || !notes || !sample.weight || !(__u32)bpf_get_current_pid_tgid())
		return 0;
	sample.time = bpf_ktime_get_ns();
	bytes = bpf_get_stack(ctx, stack, cfg.stack_words * sizeof(__u64), 0);
	/* With its own instruction in it, nearly every sample would be a new stack to store and
	 * name. */
	if (bytes > 0) {
		sample.kernel_ip = stack->ip[0];
		stack->ip[0] = stack->ip[(__u64)bytes > sizeof(__u64)];
		sample.kernel_stack = store_stack(stack, (__u64)bytes / sizeof(__u64));
	}
	send_sample(&sample, notes);
	return 0;
}

/* The reader runs it on another CPU, with the thread that a look has met there, and its time. */
SEC("raw_tp")
int sample_at_look(__u64 *ctx)
{
	struct sample_record sample = { .time = ctx[1], .weight = ctx[2], .is_of_look = true };
	struct cpu_notes *notes = per_cpu(&cpu_notes);

	if (notes && (__u32)bpf_get_current_pid_tgid() == (__u32)ctx[0])
		send_sample(&sample, notes);
	return 0;
}

#endif
