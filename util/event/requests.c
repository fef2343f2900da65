// SPDX-License-Identifier: GPL-2.0
/*
 * A wait or a cycle is reported when it ends, and the worst holders never get there. To look at
 * every thread all the time would cost too much, and the analysis may not call the kernel.
 *
 * So each step has a dry run first, which changes nothing but leaves requests here. The capture
 * answers them with events, and that is repeated until nothing new is requested. The step itself
 * then reads only events. An answer stays until the next for that thread or process replaces it.
 */
#include "event/window.h"

#include <string.h>

static void request(struct window *window, enum request_kind kind, u32 id)
{
	const struct request wanted = { kind, id };
	size_t *number;

	if (!window->takes_requests || !id)
		return;
	number = map__get(&window->requested, &wanted, sizeof(wanted), sizeof(*number));
	if (!*number) {
		vec__push(&window->requests, wanted);
		*number = window->requests.nr;
	}
	if (*number > window->nr_answered && (kind == REQUEST_WAIT || kind == REQUEST_CYCLE))
		window->nr_misses++;
}

static const void *answer_to(struct window *window, enum request_kind kind,
			     const struct map *answers, u32 id)
{
	request(window, kind, id);
	return map__find(answers, &id, sizeof(id));
}

const struct open_wait *window__open_wait(struct window *window, u32 id)
{
	static const struct open_wait none;

	return answer_to(window, REQUEST_WAIT, &window->open_waits, id) ?: &none;
}

const struct open_cycle *window__open_cycle(struct window *window, u32 id)
{
	static const struct open_cycle none;

	return answer_to(window, REQUEST_CYCLE, &window->open_cycles, id) ?: &none;
}

const struct container *window__container(struct window *window, u32 pid)
{
	const struct process_info *info =
		answer_to(window, REQUEST_CONTAINER, &window->processes, pid);

	return info ? info->container : NULL;
}

const char *window__process_name(struct window *window, u32 pid)
{
	const struct process_info *info = answer_to(window, REQUEST_NAME, &window->processes, pid);

	return info ? info->name : NULL;
}

static void keep(struct map *answers, u32 id, const void *answer, size_t size)
{
	void *kept = map__get(answers, &id, sizeof(id), size);

	memcpy(kept, answer, size);
	map__move_to_end(answers, kept);
}

void window__add_open_wait(struct window *window, u32 id, const struct open_wait *open)
{
	window__record(window, EVENT_OPEN_WAIT, id, open);
	keep(&window->open_waits, id, open, sizeof(*open));
}

void window__add_open_cycle(struct window *window, u32 id, const struct open_cycle *open)
{
	window__record(window, EVENT_OPEN_CYCLE, id, open);
	keep(&window->open_cycles, id, open, sizeof(*open));
}

void window__add_process(struct window *window, u32 pid, struct process_info info)
{
	const struct process_info *known = map__find(&window->processes, &pid, sizeof(pid));
	const struct process_info before = known ? *known : (struct process_info){};

	info.name = info.name ?: before.name;
	if (info.container == before.container && info.name == before.name)
		return;
	window__record(window, EVENT_PROCESS, pid, &info);
	keep(&window->processes, pid, &info, sizeof(info));
}

void window__forget_requests(struct window *window, size_t most_answers)
{
	struct map *const all[] = { &window->open_waits, &window->open_cycles, &window->processes };

	map__clear(&window->requested);
	window->requests.nr = window->nr_answered = 0;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		while (map__size(all[i]) > most_answers)
			map__remove(all[i], map__next(all[i], NULL));
	}
}
