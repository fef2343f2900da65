// SPDX-License-Identifier: GPL-2.0
/*
 * Records what threads do only while the analysis asks for it.
 *
 * In between, the probes return at once, the CPUs are not sampled, and no thread has a state. So
 * none is ever stale, and a thread's first cycle after the gap begins where it is known to.
 */
#include "base/units.h"
#include "capture/sched/threads.h"

#include "threads.skel.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

static void set_samplers(const struct threads_source *ts, unsigned long request)
{
	vec__for_each(fd, &ts->samplers)
		ioctl(*fd, request, 0);
}

static void forget_states(const struct threads_source *ts)
{
	int fd = bpf_map__fd(ts->skel->maps.thread_states);
	u32 id, next;

	for (bool has_more = !bpf_map_get_next_key(fd, NULL, &id); has_more; id = next) {
		has_more = !bpf_map_get_next_key(fd, &id, &next);
		bpf_map_delete_elem(fd, &id);
	}
}

void threads__pause_or_resume(struct threads_source *ts)
{
	struct window *window = ts->con.window;
	u64 now = ts->opts->paused_poll_ns && !ts->con.stop_time ? now_ns() : 0;
	bool records = now < window->cycles_until;

	if (!now || records == !!*ts->con.tracing)
		return;
	streams__be_lazy(!records);
	set_samplers(ts, records ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
	window__add_pause(window, now, !records);
	/* A probe that was under way when they last stopped may have left one. */
	if (records)
		forget_states(ts);
	*ts->con.tracing = records;
	if (records)
		threads__seed(ts);
	else
		forget_states(ts);
}
