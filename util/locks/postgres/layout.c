// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/layout.h"
#include "base/intern.h"

#define UP_TO_18                                                                   \
	.latch_owner = 48, .wait_event = 712, .wait_status = 32, .wait_lock = 112, \
	.wait_request = 120

/* Of 64-bit builds. tests/postgres-matrix runs on each but 19, which is from its source. */
static const struct pg_layout layouts[] = {
	{ 14, .size = 880, .pid = 64, UP_TO_18 },
	{ 15, .size = 880, .pid = 64, UP_TO_18 },
	{ 16, .size = 880, .pid = 64, UP_TO_18 },
	{ 17, .size = 888, .pid = 60, UP_TO_18 },
	{ 18, .size = 832, .pid = 60, UP_TO_18, .has_starting_state = true },
	{ 19, .size = 896, .pid = 24, .latch_owner = 340, .wait_event = 856, .wait_status = 472,
	  .wait_lock = 424, .wait_link = 432, .wait_request = 448, .wait_flags = 360,
	  .has_starting_state = true },
};

const struct pg_layout *pg_layout__of(struct binary *binary)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (binary__section_has(binary, ".rodata",
					internf("(PostgreSQL) %u", layouts[i].major)))
			return &layouts[i];
	}
	return NULL;
}
