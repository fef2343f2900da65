// SPDX-License-Identifier: GPL-2.0
/* For flame graphs: a line for each stack, outermost frame first, and its nanoseconds. */
#include "base/intern.h"
#include "base/text.h"
#include "output/output.h"

#include <string.h>

/*
 * Flame graph tools read "boss 7 100" as the stack "boss" with two counts, so the blanks in a
 * name's tail of digits are escaped. Some take a line that begins with # for a comment.
 */
static void write_frame(const char *name, bool *first, FILE *out)
{
	size_t head = strlen(name);

	while (head && strchr("0123456789. ", name[head - 1]))
		head--;
	fputs(*first ? "" : ";", out);
	text__write(out, intern_n(name, head), *first && *name == '#' ? ";#" : ";");
	text__write(out, name + head, " ");
	*first = false;
}

static void write_row(const struct row *row, u32 dims, FILE *out)
{
	const struct row_key *key = &row->key;
	bool first = true;

	if (key->cgroup)
		write_frame(key->cgroup, &first, out);
	if (dims & DIM_THREAD)
		write_frame(row->comm ?: internf(":%u", key->tid), &first, out);
	if (key->query)
		write_frame(key->query, &first, out);
	for (size_t i = stack__depth(key->stack); i--;)
		write_frame(function_of(key->stack->frames[i].name), &first, out);
	if (!key->stack && ((dims & DIM_CALLER) || first))
		write_frame(UNKNOWN_NAME, &first, out);
	if (key->lock || key->addr)
		write_frame(key->lock ? internf("[%s]", key->lock) : internf("[%#llx]", key->addr),
			    &first, out);
	/* As in an off-wake graph, the holder's stack is above the waiter's, in reverse order. */
	if (key->blame) {
		write_frame("--", &first, out);
		for (size_t i = 0; i < stack__depth(key->holder_stack); i++)
			write_frame(function_of(key->holder_stack->frames[i].name), &first, out);
		write_frame(row__holder(row), &first, out);
	}
	fprintf(out, " %llu\n", row->wait.total);
}

static void folded__write(const struct view *view, FILE *out)
{
	for (size_t i = 0; i < view->nr_rows; i++) {
		if (view->rows[i]->wait.count)
			write_row(view->rows[i], view->profile.dims, out);
	}
}

const struct output_ops folded_output = {
	.name = "folded",
	.write = folded__write,
	.whole_run = true,
};
