// SPDX-License-Identifier: GPL-2.0
/* Node's own threads, beside libuv's. */
#include "runtime/runtime.h"

const struct runtime node_runtime = {
	.name = "node",
	.idle_under = NAMES("node::inspector::*StartIoThreadMain"),
	.idle_in = NAMES("node::*PlatformWorkerThread", "node::TaskQueue*::BlockingPop"),
};
