// SPDX-License-Identifier: GPL-2.0
/*
 * GCC's OpenMP library, libgomp. Its locks and critical sections share one slow path on a bare
 * futex word. Wherever else its threads sleep, they wait for the rest of their team, or for work.
 */
#include "runtime/runtime.h"

#define SLOW_PATH "gomp_mutex_lock_slow"

/* Distributions strip it, but omp_set_lock() ends with a jump to the slow path. */
static const char *entry_point(struct binary *library, u64 addr)
{
	u64 start = binary__function_start(library, addr);
	const struct binary_symbol *lock = NULL;

	while (start && (lock = binary__next_function(library, "omp_set_lock", lock))) {
		if (binary__jumps_to(library, lock, start))
			return SLOW_PATH;
	}
	/* In a build that calls the slow path instead, that cannot be told from the rest. */
	return binary__find_insn(library, "omp_set_lock", INSN_CALL, 0).size ? NULL :
									       "gomp_barrier_wait";
}

const struct runtime openmp_runtime = {
	.name = "openmp",
	.other_files = NAMES("libgomp.so*", "libgomp-*"),
	.waits_in[PRIMITIVE_MUTEX] = NAMES(SLOW_PATH),
	.waits_in[PRIMITIVE_BARRIER] =
		NAMES("GOMP_barrier*", "gomp_barrier_*", "gomp_team_barrier_*"),
	.locking_code = NAMES("GOMP_critical_*", "GOMP_atomic_*", "gomp_mutex_*", "omp_set_*lock*",
			      "omp_unset_*lock*", "gomp_set_*lock*", "gomp_unset_*lock*"),
	.entry_point = entry_point,
};
