// SPDX-License-Identifier: GPL-2.0
/* The kernel's locks that threads sleep on: the reader of bpf_skel/blocked/kernel_wait.bpf.h. */
#include "base/intern.h"
#include "source/blocked/inspector.h"

#include <bpf/libbpf.h>

#include "blocked.skel.h"

static void explain(struct inspector *in, void *data __maybe_unused, struct thread_snapshot *thread)
{
	const struct kernel_wait *wait = &inspector__sighting(in, thread)->record.kernel;

	/* /proc leaves the locking code out of a stack, so any such sleep may be for a mutex. */
	if (thread->state == 'D' && (!in->skel || !in->skel->rodata->blocker_offset))
		snapshot__note(
			&in->snapshot,
			internf("the holders of kernel mutexes are unknown: %s",
				in->no_bpf ?:
					"this kernel does not note which mutex a task waits for"));
	if (!wait->lock)
		return;
	thread->wait.key = (struct row_key){ .source = SOURCE_KERNEL,
					     .type = lock_type__of_kernel_flags(wait->flags),
					     .addr = wait->lock };
	thread->wait.holder = wait->owner;
}

const struct lock_finder kernel_finder = { .explain = explain };
