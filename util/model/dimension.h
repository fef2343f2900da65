/* SPDX-License-Identifier: GPL-2.0 */
/* What rows are told apart by. */
#ifndef PERF_LOCKS_MODEL_DIMENSION_H
#define PERF_LOCKS_MODEL_DIMENSION_H

enum dimension {
	DIM_CALLER = 1 << 0, /* and the type */
	DIM_STACK = 1 << 1,  /* always with DIM_CALLER */
	DIM_LOCK = 1 << 2,   /* its name */
	DIM_THREAD = 1 << 3,
	DIM_CGROUP = 1 << 4,
	DIM_ADDR = 1 << 5,   /* always with DIM_LOCK */
	DIM_HOLDER = 1 << 6, /* its thread; with DIM_CALLER or DIM_STACK, that too */
	DIM_INIT = 1 << 7,   /* where the lock was initialised */
	DIM_QUERY = 1 << 8,
	DIM_USER_STACK = 1 << 9, /* of a wait in the kernel */
};

#define NR_DIMENSIONS 10

struct dimension_info {
	const char *name;   /* in a saved run's "grouped_by" */
	const char *field;  /* of its rows */
	const char *option; /* that asks for it */
};

/* By the number of the bit. */
extern const struct dimension_info dimensions[NR_DIMENSIONS];

#endif
