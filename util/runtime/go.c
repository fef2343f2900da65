// SPDX-License-Identifier: GPL-2.0
/* Go. A goroutine parks with no system call, so a futex wait is the scheduler's, and idle. */
#include "runtime/runtime.h"

static bool recognise(struct binary *program)
{
	return binary__section_has(program, ".go.buildinfo", "Go buildinf");
}

const struct runtime go_runtime = {
	.name = "go",
	.waits_in[PRIMITIVE_CONDVAR] = NAMES("runtime.futex"),
	.locking_code = NAMES("runtime.futex*"),
	.marker = "runtime.main",
	.recognise = recognise,
	.blind_spot = "written in Go, whose own mutexes never reach the kernel and are not seen",
};
