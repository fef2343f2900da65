// SPDX-License-Identifier: GPL-2.0
#include "model/dimension.h"

const struct dimension_info dimensions[NR_DIMENSIONS] = {
	{ .name = "caller", .field = "caller", .option = "--caller" },
	{ .name = "stack", .field = "stack", .option = "-v" },
	{ .name = "lock", .field = "lock", .option = "-l" },
	{ .name = "thread", .field = "tid", .option = "-t" },
	{ .name = "cgroup", .field = "cgroup", .option = "--lock-cgroup" },
	{ .name = "addr", .field = "addr", .option = "-l" },
	{ .name = "holder", .field = "holder", .option = "-o" },
	{ .name = "init_stack", .field = "init", .option = "--init-stacks" },
	{ .name = "query", .field = "query", .option = "--queries" },
	{ .name = "user_stack", .field = "user_stack", .option = "--user-stacks" },
};
