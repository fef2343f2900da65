/* SPDX-License-Identifier: GPL-2.0 */
/* Names a saved run's frames that were offsets in stripped files, by --symfs or debuginfod. */
#ifndef PERF_LOCKS_INPUT_SAVED_NAMES_H
#define PERF_LOCKS_INPUT_SAVED_NAMES_H

#include "model/stack.h"

/* It leaves one alone that has a name, or for which none is found. */
void saved__name_frame(struct frame *frame);

#endif
