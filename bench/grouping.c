// SPDX-License-Identifier: GPL-2.0
/* grouping NUMBER: prints the milliseconds that it takes to group so many findings into
 * bottlenecks. */
#include "base/alloc.h"
#include "base/intern.h"
#include "base/units.h"
#include "model/bottleneck.h"

#include <stdio.h>

#define DEPTH 12
#define FINDINGS_OF_A_LOCK 20

static const struct stack *stack_of(size_t number)
{
	struct frame frames[DEPTH] = {};

	for (size_t i = 0; i < DEPTH; i++)
		frames[i].name = internf("function_%zu_%zu+0x10", i, number % 50000 >> i);
	return stack__intern(frames, DEPTH);
}

int main(int argc, char **argv)
{
	size_t nr = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
	struct finding *findings = xzalloc(nr, sizeof(*findings));
	bottleneck_vec bottlenecks = {};
	finding_list list = {};
	u64 start;

	for (size_t i = 0; i < nr; i++) {
		struct finding *finding = &findings[i];

		finding->wait_ns = nr - i;
		finding->nr_links = 1;
		finding->waiters.place.stack = stack_of(i + 1);
		finding->cause =
			(struct cause){ .kind = i % NR_CAUSE_KINDS, .place.stack = stack_of(i) };
		finding->chain[0] =
			(struct link){ .type = intern("mutex"),
				       .lock = internf("lock_%zu", i / FINDINGS_OF_A_LOCK),
				       .has_holder = true,
				       .release = i % 2 ? stack_of(i / 8) : NULL };
		vec__push(&list, finding);
	}
	start = now_ns();
	bottlenecks__build(&bottlenecks, &list);
	printf("%.1f\n", (double)(now_ns() - start) / NSEC_PER_MSEC);
	bottlenecks__release(&bottlenecks);
	vec__free(&list);
	free(findings);
	return 0;
}
