// SPDX-License-Identifier: GPL-2.0
#include "model/measure.h"

const struct measure_info measure_info[NR_MEASURES] = {
	[MEASURE_WAIT] = { "wait", NULL },
	[MEASURE_HOLD] = { "hold", "--hold" },
	[MEASURE_UNMATCHED] = { "unmatched", NULL },
	[MEASURE_UNSLEPT] = { "unslept", "--futex-calls" },
};
