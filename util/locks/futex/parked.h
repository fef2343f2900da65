/* SPDX-License-Identifier: GPL-2.0 */
/* The reader's half of bpf_skel/pthread/parking.bpf.h. */
#ifndef PERF_LOCKS_LOCKS_FUTEX_PARKED_H
#define PERF_LOCKS_LOCKS_FUTEX_PARKED_H

#include "capture/bpf/lock_contention.h"
#include "runtime/parking.h"
#include "runtime/vm.h"

bool user_sample__awaits_futex(const struct user_sample *sample);
/* Of one that does: see futex_call_type(). */
u32 user_sample__futex_call(const struct user_sample *sample);
/* Finds the lock that a copied stack slept for, and gives the kernel its route. */
void parked__take_copy(struct lock_contention *con, struct named_stack *named,
		       const struct user_sample *sample, const struct sleeper *sleeper);
/* What a futex wait was parked for, whether the kernel found that or the reader did. */
struct parked parked__of(const struct contention_key *key, const struct named_stack *stack);
/* The bits of enum lock_trait for a wait that was parked. */
u32 parked__traits(const struct parking_site *site, enum parked_as as);
/* For struct contention_ops. */
void parked__amend(struct lock_contention *con, struct stream_record *record);

/* For a copy that was made before the probes knew its virtual machine. */
void parked__take_vm_wait(struct named_stack *named, const struct user_sample *sample,
			  const struct vm_wait *wait, const char *class);

#endif
