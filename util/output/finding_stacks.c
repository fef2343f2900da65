// SPDX-License-Identifier: GPL-2.0
/*
 * For the formats that know only stacks. A finding becomes one stack, which reads from its root as
 * the chain does: the waiters, their frames, [the lock], its holder, that one's frames, [the
 * cause].
 */
#include "base/intern.h"
#include "output/finding_text.h"
#include "output/output.h"

struct builder {
	struct frame frames[STACK_MAX_DEPTH]; /* filled from the end */
	size_t first, room_each;
};

static void push_name(struct builder *b, const char *name)
{
	if (name && b->first)
		b->frames[--b->first] = (struct frame){ .name = name };
}

static void push_place(struct builder *b, const struct place *place)
{
	const struct stack *stacks[] = { place->stack, place->kernel_stack };

	for (size_t s = 0; s < ARRAY_SIZE(stacks); s++) {
		for (size_t i = MIN(stack__depth(stacks[s]), b->room_each); b->first && i--;)
			b->frames[--b->first] = stacks[s]->frames[i];
	}
}

static const struct stack *stack_of(const struct finding *finding)
{
	size_t nr_places = finding->nr_links + 1;
	struct builder b = { .first = STACK_MAX_DEPTH,
			     .room_each = (STACK_MAX_DEPTH / nr_places - 2) / 2 };
	const struct cause *cause = &finding->cause;

	push_name(&b, finding->waiters.comm);
	push_place(&b, &finding->waiters.place);
	for (u32 i = 0; i < finding->nr_links; i++) {
		char *lock = link__lock_name(&finding->chain[i]);

		push_name(&b, internf("[%s]", lock));
		push_name(&b, finding->chain[i].holder.comm);
		push_place(&b, &finding->chain[i].holder.place);
		free(lock);
	}
	push_place(&b, &cause->place);
	push_name(&b, internf("[%s%s%s]", cause_info[cause->kind].name, cause->object ? " " : "",
			      cause->object ?: ""));
	return stack__intern(b.frames + b.first, STACK_MAX_DEPTH - b.first);
}

static void write_as(const struct output_ops *output, const struct view *view, FILE *out)
{
	struct view_opts opts = { .dims = DIM_CALLER | DIM_STACK,
				  .sort = view->opts->sort,
				  .max_rows = view->opts->max_rows };
	struct profile profile = {};
	struct view stacks;

	profile__merge_totals(&profile, &view->profile);
	vec__for_each(item, &view->verdict.ranked) {
		const struct finding *finding = *item;
		struct row *row =
			profile__row(&profile, &(struct row_key){ .source = finding->chain->source,
								  .type = finding->chain->type,
								  .stack = stack_of(finding) });

		row->wait.count += finding->count ?: 1;
		row->wait.total += finding->wait_ns;
	}
	view__build(&stacks, &profile, &opts);
	output->write(&stacks, out);
	view__release(&stacks);
	profile__clear(&profile);
}

static void write_folded(const struct view *view, FILE *out)
{
	write_as(&folded_output, view, out);
}

static void write_pprof(const struct view *view, FILE *out)
{
	write_as(&pprof_output, view, out);
}

const struct output_ops why_folded_output = {
	.name = "folded",
	.write = write_folded,
	.whole_run = true,
};

const struct output_ops why_pprof_output = {
	.name = "pprof",
	.write = write_pprof,
	.whole_run = true,
	.is_binary = true,
};
