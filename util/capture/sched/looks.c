// SPDX-License-Identifier: GPL-2.0
/*
 * A share of the waiting needs a few thousand samples, however many waits there are. So about 100
 * times a second, a look notes what each thread does. It visits only those that have switched since
 * the look before, as their marks tell: one that sleeps on is still as it was.
 *
 * A sleeper may wake at any moment. So this part does the least that it can, in this order: the
 * states of all, a sample of those that run, and a copy of the top of the others' stacks. What that
 * means is worked out afterwards, in sleeps.c and waits.c.
 *
 * The main thread takes the looks, so that it can read on at once. While it is busy with a
 * program's symbols, the thread that empties the rings takes them. So no long sleep goes unseen.
 * Those are paced by their cost like the others, or a main thread that is behind would be given
 * ever more to do.
 */
#include "capture/sched/looks.h"
#include "base/msg.h"
#include "base/units.h"
#include "capture/bpf/skeleton.h"
#include "event/cycle.h"

#include "sched.skel.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REPORTS_BYTES (REPORTS_AT_ONCE * sizeof(struct thread_report))
#define LATE_NS (8 * NSEC_PER_MSEC)
/* Each is an interrupt on another CPU, which we wait for. */
#define MAX_SAMPLES 8
#define MAX_TAKEN 256
#define MAX_UNREAD_THREADS 8192
/* What a look costs with the reading of it, which comes later. */
#define WHOLE_TO_TAKING 2
/* Among thousands of busy threads, even the pace's longest period is too short. */
#define LEAST_PERIOD_TO_TAKING 10
#define MAX_GAP_NS NSEC_PER_SEC

int looks__open(struct looks *looks, struct sched_bpf *skel, struct probe_chain *chain)
{
	*looks = (struct looks){ skel, chain, .lock = PTHREAD_MUTEX_INITIALIZER, .seed = now_ns() };
	looks->reports = skeleton__mmap(bpf_map__fd(skel->maps.reports), REPORTS_BYTES,
					PROT_READ | PROT_WRITE);
	return looks->reports ? 0 : fail_errno("cannot map the reports of threads");
}

void looks__start(struct looks *looks, const struct pace *pace, u64 now)
{
	pthread_mutex_lock(&looks->lock);
	looks->pace = *pace;
	looks->last = looks->due = now;
	looks->period = LATE_NS;
	pthread_mutex_unlock(&looks->lock);
}

void looks__revisit(struct looks *looks, u32 id)
{
	probe_chain__mark(looks->chain, id, MARK_CHANGED);
	__atomic_fetch_or(&looks->skel->bss->changed_groups[id % MAX_PIDS / 64 / 64],
			  BIT(id / 64 % 64), __ATOMIC_SEQ_CST);
}

bool looks__has_run_since(const struct looks *looks, const struct thread_report *report)
{
	return __atomic_load_n(
		       &looks->skel->bss->nr_arrivals[report->task.kernel_id % ARRIVAL_COUNTERS],
		       __ATOMIC_ACQUIRE) != report->nr_arrivals;
}

static u64 take_bits(__u64 *word)
{
	return __atomic_load_n(word, __ATOMIC_RELAXED) ?
		       __atomic_exchange_n(word, 0, __ATOMIC_SEQ_CST) :
		       0;
}

static void list_changed(struct looks *looks, u64_vec *ids)
{
	for (u64 i = 0; i < NR_MARK_GROUPS / 64; i++) {
		for (u64 groups = take_bits(&looks->skel->bss->changed_groups[i]); groups;
		     groups &= groups - 1) {
			u64 group = i * 64 + __builtin_ctzll(groups);

			for (u64 bits = take_bits(&looks->chain->marks[group].bits[MARK_CHANGED]);
			     bits; bits &= bits - 1)
				vec__push(ids, group * 64 + __builtin_ctzll(bits));
		}
	}
}

static void report(struct looks *looks, const u64_vec *ids, struct look *look)
{
	struct look_args args = { look->time, look->gap, 0 };

	for (size_t first = 0; first < ids->nr; first += args.nr_threads) {
		args.nr_threads = MIN(ids->nr - first, REPORTS_AT_ONCE);
		for (size_t i = 0; i < args.nr_threads; i++)
			looks->reports[i].task.kernel_id = ids->at[first + i];
		if (program__run_with(looks->skel->progs.look, -1, &args, sizeof(args)))
			return;
		for (size_t i = 0; i < args.nr_threads; i++)
			vec__push(&look->threads,
				  (struct met_thread){ .report = looks->reports[i] });
	}
}

static bool is_traced(const struct thread_report *report)
{
	static u32 own_pid;

	own_pid = own_pid ?: (u32)getpid();
	return (report->flags & (REPORT_IS_OF_TARGET | REPORT_IS_FOLLOWED)) &&
	       report->task.name.pid != own_pid && report->task.space;
}

static void sample_running(struct looks *looks, const struct look *look)
{
	size_t nr = 0, first = rand_r(&looks->seed);
	int own_cpu = sched_getcpu();

	for (size_t i = 0; i < look->threads.nr && nr < MAX_SAMPLES; i++) {
		const struct thread_report *report =
			&look->threads.at[(first + i) % look->threads.nr].report;
		const u64 args[] = { report->task.kernel_id, look->time,
				     look->gap / SAMPLE_PERIOD_NS ?: 1 };

		if (!is_traced(report) || !(report->task.flags & TASK_IS_ON_CPU) ||
		    report->cpu == own_cpu)
			continue;
		program__run_with(looks->skel->progs.sample_at_look, report->cpu, args,
				  sizeof(args));
		nr++;
	}
}

/* In a process that is not followed, only these sleeps are looked at. */
static bool may_be_for_lock(const struct looks *looks, const struct thread_report *report)
{
	return report->task.call == SYS_futex ||
	       (report->task.call == SYS_ppoll && looks->wants_polls);
}

static bool wants_stack(const struct looks *looks, const struct thread_report *report)
{
	if (!is_traced(report) || !report->task.regs.ip)
		return false;
	if (report->flags & REPORT_IS_DISPLACED)
		return looks->wants_running && (report->flags & REPORT_IS_FOLLOWED);
	if (!(report->flags & REPORT_IS_NEW) || !report->cycle.left)
		return false;
	if (report->cycle.flags & CYCLE_IS_OLDER)
		return looks->wants_older &&
		       (may_be_for_lock(looks, report) || (report->flags & REPORT_IS_FOLLOWED));
	if (looks->wants_futexes)
		return looks->wants_target || may_be_for_lock(looks, report) ||
		       (report->flags & REPORT_IS_FOLLOWED);
	return !report->cycle.user_stack &&
	       (looks->wants_target || (report->flags & REPORT_IS_FOLLOWED));
}

static void copy_stack(const struct looks *looks, struct met_thread *thread)
{
	const struct task_record *task = &thread->report.task;

	thread->top = xreallocarray(NULL, 1, sizeof(*thread->top));
	thread->top->addr = thread->top->size = 0;
	if (!(task->flags & TASK_HAS_LOCKED_MEMORY))
		stack_part__copy(thread->top, task->name.tid, task->regs.sp);
	thread->top->is_torn = looks__has_run_since(looks, &thread->report);
}

static void take(struct looks *looks)
{
	struct look look = { .time = now_ns() };
	u64 spent = thread_cpu_ns();
	u64_vec ids = {};

	look.gap = MIN(look.time - looks->last, MAX_GAP_NS);
	looks->last = look.time;
	looks->due = look.time + looks->period;
	list_changed(looks, &ids);
	report(looks, &ids, &look);
	vec__free(&ids);
	if (looks->wants_running)
		sample_running(looks, &look);
	vec__for_each(thread, &look.threads) {
		if (wants_stack(looks, &thread->report))
			copy_stack(looks, thread);
	}
	vec__push(&looks->taken, look);
	looks->nr_unread += look.threads.nr;
	looks->taking_ns = thread_cpu_ns() - spent;
}

void looks__take(struct looks *looks, bool is_forced)
{
	pthread_mutex_lock(&looks->lock);
	if (looks->due && (is_forced || now_ns() >= looks->due))
		take(looks);
	pthread_mutex_unlock(&looks->lock);
}

static void schedule(struct looks *looks, u64 cost)
{
	pacer__charge(&looks->pacer, &looks->pace, looks->last, cost);
	looks->period =
		MAX(looks->pacer.next - looks->last, looks->taking_ns * LEAST_PERIOD_TO_TAKING);
	/* At even times they would keep step with a program's own timers. */
	if (looks->due)
		looks->due = looks->last + looks->period / 256 * (192 + rand_r(&looks->seed) % 128);
}

void looks__take_late(struct looks *looks)
{
	if (pthread_mutex_trylock(&looks->lock))
		return;
	if (looks->due && now_ns() >= looks->due + LATE_NS && looks->taken.nr < MAX_TAKEN &&
	    looks->nr_unread < MAX_UNREAD_THREADS) {
		take(looks);
		schedule(looks, looks->taking_ns * WHOLE_TO_TAKING);
	}
	pthread_mutex_unlock(&looks->lock);
}

look_vec looks__drain(struct looks *looks)
{
	look_vec taken;

	pthread_mutex_lock(&looks->lock);
	taken = looks->taken;
	looks->taken = (look_vec){};
	looks->nr_unread = 0;
	pthread_mutex_unlock(&looks->lock);
	return taken;
}

void looks__schedule(struct looks *looks, const struct pace *pace, u64 cost)
{
	pthread_mutex_lock(&looks->lock);
	looks->pace = *pace;
	schedule(looks, cost);
	pthread_mutex_unlock(&looks->lock);
}

void looks__stop(struct looks *looks)
{
	pthread_mutex_lock(&looks->lock);
	if (looks->due)
		take(looks);
	looks->due = 0;
	pthread_mutex_unlock(&looks->lock);
}

void look__release(struct look *look)
{
	vec__for_each(thread, &look->threads)
		free(thread->top);
	vec__free(&look->threads);
}

void looks__close(struct looks *looks)
{
	vec__for_each(look, &looks->taken)
		look__release(look);
	vec__free(&looks->taken);
	if (looks->reports)
		munmap(looks->reports, REPORTS_BYTES);
}
