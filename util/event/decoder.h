/* SPDX-License-Identifier: GPL-2.0 */
/* Turns the blocks of a recording, which are not trusted, back into events. */
#ifndef PERF_LOCKS_EVENT_DECODER_H
#define PERF_LOCKS_EVENT_DECODER_H

#include "base/cursor.h"
#include "event/event.h"

/* All zeros is one at the start of a recording. */
struct event_decoder {
	struct cursor block; /* set by the caller; it is overrun once anything is wrong */
	u64 last_time;
	bool has_lines; /* in some frame so far */
	str_vec strings;
	VEC(const struct stack *) stacks;
	VEC(void *) memory; /* of the latest event */
};

/* False if the block is damaged. The event's data lasts until the next call. */
bool event_decoder__next(struct event_decoder *decoder, struct event *event);
void event_decoder__release(struct event_decoder *decoder);

#endif
