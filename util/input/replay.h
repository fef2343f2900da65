/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_INPUT_REPLAY_H
#define PERF_LOCKS_INPUT_REPLAY_H

#include "input/input.h"

/* Reads a run of any kind that we know from @in. */
int replay__input(struct input *in, const struct replay *replay);
int replay__file(const char *path, const struct replay *replay);
/* Fails with a message that says what @in is instead of a run. */
int replay__refuse(struct input *in);

#endif
