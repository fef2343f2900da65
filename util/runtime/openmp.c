// SPDX-License-Identifier: GPL-2.0
/* GCC's OpenMP library, libgomp. Its threads wait at a barrier between parallel regions. */
#include "runtime/runtime.h"

const struct runtime openmp_runtime = {
	.name = "openmp",
	.waits_in[PRIMITIVE_BARRIER] =
		NAMES("GOMP_barrier*", "gomp_barrier_*", "gomp_team_barrier_*"),
};
