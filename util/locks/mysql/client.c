// SPDX-License-Identifier: GPL-2.0
#include "base/text.h"
#include "locks/mysql/server.h"

#include <string.h>

/* From the sleep to the loop over a connection's commands. */
#define MOST_FRAMES 12

enum awaited mysql_client__awaited(const struct stack *stack)
{
	bool reads = false;

	for (size_t i = 0; i < MIN(stack__depth(stack), MOST_FRAMES); i++) {
		const char *name = stack->frames[i].name;

		/* A statement may read from its client too, as LOAD DATA LOCAL does. */
		if (starts_with(name, "dispatch_command+"))
			break;
		if (reads && starts_with(name, "do_command+"))
			return AWAITS_CLIENT;
		if (starts_with(name, "Item_func_sleep::val_int+"))
			return AWAITS_TIMER;
		reads |= starts_with(name, "vio_") && strstr(name, "read");
	}
	return AWAITS_UNKNOWN;
}
