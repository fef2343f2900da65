// SPDX-License-Identifier: GPL-2.0
#include "event/goroutines.h"

void window__expect_goroutines(struct window *window, u32 pid, u64 time)
{
	window__record(window, EVENT_GO_PROCESS, pid, &(struct stamp){ .time = time });
	histories__get(&window->go_looks, pid);
}

bool window__has_goroutines(const struct window *window, u32 pid)
{
	return histories__find(&window->go_looks, pid);
}

void window__add_go_look(struct window *window, u32 pid, const struct goroutine_look *look)
{
	window__record(window, EVENT_GO_LOOK, pid, look);
	histories__add(&window->go_looks, histories__get(&window->go_looks, pid), look);
}

void window__add_goroutine(struct window *window, u32 id, const struct goroutine_state *state)
{
	window__record(window, EVENT_GOROUTINE, id, state);
	histories__add(&window->goroutines, histories__get(&window->goroutines, id), state);
}

bool window__go_look_from(struct window *window, u32 pid, u64 time, struct goroutine_look *look)
{
	struct subject *subject = histories__find(&window->go_looks, pid);
	size_t index = subject && subject->history.nr ? history__find(&subject->history, time) : 0;

	if (!subject || index == subject->history.nr)
		return false;
	*look = *(struct goroutine_look *)history__at(&subject->history, index);
	return true;
}

bool window__goroutine_at(struct window *window, u32 id, u64 time, struct goroutine_state *state)
{
	struct subject *subject = histories__find(&window->goroutines, id);
	size_t after =
		subject && subject->history.nr ? history__find(&subject->history, time + 1) : 0;

	if (after)
		*state = *(struct goroutine_state *)history__at(&subject->history, after - 1);
	return after;
}
