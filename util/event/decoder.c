// SPDX-License-Identifier: GPL-2.0
#include "event/decoder.h"
#include "base/intern.h"
#include "event/layout.h"

static bool require(struct event_decoder *d, bool condition)
{
	d->block.overrun |= !condition;
	return !d->block.overrun;
}

static void *allocate(struct event_decoder *d, size_t nr, size_t size)
{
	void *memory = xzalloc(nr, size);

	vec__push(&d->memory, memory);
	return memory;
}

static void free_memory(struct event_decoder *d)
{
	while (d->memory.nr)
		free(d->memory.at[--d->memory.nr]);
}

/* 0 if it is above @most. */
static u64 take_number(struct event_decoder *d, u64 most)
{
	u64 number = 0;
	u8 byte = 0x80;

	for (int shift = 0; (byte & 0x80) && require(d, shift < 64); shift += 7) {
		byte = cursor__u8(&d->block);
		number |= (u64)(byte & 0x7f) << shift;
	}
	return require(d, number <= most) ? number : 0;
}

static u64 take_time(struct event_decoder *d)
{
	u64 distance = take_number(d, 2 * MAX_STORED_TIME);

	d->last_time += distance % 2 ? -(distance / 2 + 1) : distance / 2;
	return require(d, d->last_time <= MAX_STORED_TIME) ? d->last_time : 0;
}

static const char *take_string(struct event_decoder *d)
{
	u64 number = take_number(d, d->strings.nr + 1);

	if (number > d->strings.nr)
		vec__push(&d->strings, intern(cursor__string(&d->block)));
	return number ? d->strings.at[number - 1] : NULL;
}

static const struct stack *take_new_stack(struct event_decoder *d)
{
	struct frame frames[STACK_MAX_DEPTH];
	size_t depth = take_number(d, STACK_MAX_DEPTH);
	u32 flags = take_number(d, STACK_IS_CUT | STACK_HAS_ORIGINS);
	const struct stack *stack;

	for (size_t i = 0; i < depth; i++) {
		frames[i].addr = take_number(d, ~0ULL);
		frames[i].name = take_string(d);
		frames[i].lines = take_string(d);
		frames[i].is_library = flags & STACK_HAS_ORIGINS ? take_number(d, true) : false;
		d->has_lines |= !!frames[i].lines;
		require(d, frames[i].name);
	}
	if (!require(d, depth))
		return NULL;
	stack = stack__intern(frames, depth);
	return flags & STACK_IS_CUT ? stack__mark_cut(stack) : stack;
}

static const struct stack *take_stack(struct event_decoder *d)
{
	u64 number = take_number(d, d->stacks.nr + 1);

	if (number > d->stacks.nr) {
		const struct stack *stack = take_new_stack(d);

		vec__push(&d->stacks, stack);
	}
	return number ? d->stacks.at[number - 1] : NULL;
}

static void take_numbers(struct event_decoder *d, u64 *numbers, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		numbers[i] = take_number(d, MAX_STORED_TIME);
}

static void take_list(struct event_decoder *d, u64_vec *list)
{
	list->nr = take_number(d, cursor__left(&d->block));
	list->at = allocate(d, list->nr, sizeof(*list->at));
	take_numbers(d, list->at, list->nr);
}

static void take_strings(struct event_decoder *d, str_vec *list)
{
	list->nr = take_number(d, cursor__left(&d->block));
	list->at = allocate(d, list->nr, sizeof(*list->at));
	vec__for_each(text, list) {
		*text = take_string(d);
		require(d, *text);
	}
}

static void take_struct(struct event_decoder *d, const struct layout *layout, void *data);

static void take_field(struct event_decoder *d, const struct stored_field *field, void *at)
{
	struct container container = {};
	u64 number;

	switch (field->type) {
	case STORED_NUMBER:
		number = take_number(d, MIN(field->most, ~0ULL >> (64 - 8 * field->size)));
		memcpy(at, &number, field->size);
		break;
	case STORED_TIME:
		*(u64 *)at = take_time(d);
		break;
	case STORED_NUMBERS:
		take_numbers(d, at, take_number(d, field->size / sizeof(u64)));
		break;
	case STORED_LIST:
		take_list(d, at);
		break;
	case STORED_STRING:
		*(const char **)at = take_string(d);
		break;
	case STORED_STRINGS:
		take_strings(d, at);
		break;
	case STORED_STACK:
		*(const struct stack **)at = take_stack(d);
		break;
	case STORED_CONTAINER:
		take_struct(d, &container_layout, &container);
		*(const struct container **)at = container__intern(container);
		break;
	case STORED_STRUCT:
		take_struct(d, field->inner, at);
		break;
	}
}

static void take_struct(struct event_decoder *d, const struct layout *layout, void *data)
{
	for (u64 tag, last = 0; (tag = take_number(d, layout->nr)) && require(d, tag > last);
	     last = tag) {
		const struct stored_field *field = &layout->fields[tag - 1];

		take_field(d, field, (char *)data + field->offset);
	}
}

static bool is_whole_wait(const struct wait *wait)
{
	return wait->key.type && wait->begin <= wait->end &&
	       (wait->woken ? wait->begin <= wait->woken && wait->woken <= wait->end :
			      !wait->stands_for_ns);
}

/* What the analysis relies on, beyond the range of each field. */
static bool makes_sense(const struct event *event)
{
	const struct open_wait *open = event->data;
	const struct blockers *blockers = event->data;

	switch (event->kind) {
	case EVENT_SETUP:
		return ((const struct setup *)event->data)->target;
	case EVENT_NOTE:
		return ((const struct note *)event->data)->text;
	case EVENT_WAIT:
	case EVENT_PAST_WAIT:
		return is_whole_wait(event->data);
	case EVENT_OPEN_WAIT:
		return !open->wait.end || open->wait.key.type;
	case EVENT_SUM:
		return ((const struct wait_sum *)event->data)->key.type;
	case EVENT_THREAD:
		return ((const struct thread_snapshot *)event->data)->party.comm;
	case EVENT_BLOCKERS:
		return blockers->nr_holders <= blockers->ids.nr;
	default:
		return true;
	}
}

bool event_decoder__next(struct event_decoder *d, struct event *event)
{
	void *data;

	free_memory(d);
	event->kind = take_number(d, NR_EVENT_KINDS - 1);
	event->subject = take_number(d, ~0ULL);
	event->data = data = allocate(d, 1, event_layouts[event->kind]->size);
	take_struct(d, event_layouts[event->kind], data);
	return require(d, makes_sense(event));
}

void event_decoder__release(struct event_decoder *d)
{
	free_memory(d);
	vec__free(&d->memory);
	vec__free(&d->strings);
	vec__free(&d->stacks);
}
