// SPDX-License-Identifier: GPL-2.0
#include "output/bottleneck_text.h"
#include "base/text.h"
#include "base/units.h"
#include "output/finding_text.h"
#include "output/stack_text.h"
#include "output/wrap.h"

#include <string.h>

/* Without -v. */
#define FEW_CAUSES 4
#define FEW_BRANCHES 3
#define LEAST_PERCENT 4
#define DETAILED_PERCENT 30
#define LONGEST_STATEMENT 70

#define MOST_WITH_VERBOSE 20
#define DEEPEST_INDENT 4

/* Those that wait at one place for one lock, behind one other branch or the last holder. */
struct branch_key {
	const struct branch *above;
	const char *name, *place;
	const struct container *container;
	struct bottleneck_key lock;
};

struct branch {
	const struct branch *above;
	const struct finding *largest;
	u32 link; /* the index in it of the lock that they wait for */
	u32 nr_threads;
	bool has_mixed_names, holds_up_others;
	u64 wait_ns;
};

typedef VEC(struct branch *) branch_list;

struct tree {
	const struct bottleneck *bottleneck;
	struct map by_key;
	branch_list branches;
	bool verbose;
	FILE *out;
};

static void write_line(FILE *out, const char *lead, struct text_buffer *line)
{
	wrap__write(out, lead, text__close(line));
	free(line->data);
}

static void put_section(FILE *text, const struct bottleneck *bottleneck, const char *by_function,
			const char *by_statement)
{
	char *statement;

	if (bottleneck->section) {
		fputs(by_function, text);
		frame__put(text, bottleneck->section, false);
	} else if (bottleneck->key.section) {
		statement = text__shorten(bottleneck->key.section, LONGEST_STATEMENT);
		fprintf(text, "%s%s", by_statement, statement);
		free(statement);
	}
}

char *bottleneck__summary(const struct bottleneck *bottleneck, u64 duration)
{
	struct finding of_family = *bottleneck->main, *main = &of_family;
	const struct cause *cause = &main->cause;
	bool is_too_often = bottleneck__is_taken_too_often(bottleneck, duration);
	bool is_across_call = cause->place.call && !cause__is_on_cpu(cause->kind) &&
			      cause->kind != CAUSE_CLIENT && cause->kind != CAUSE_THROTTLED &&
			      cause->kind != CAUSE_STOPPED && cause->kind != CAUSE_PAGE_FAULT &&
			      !source__is_database(finding__last_link(main)->source);
	bool is_loop = link__is(finding__last_link(main), KIND_PTHREAD_LOOP);
	struct text_buffer line;

	main->chain[main->nr_links - 1] = bottleneck__link(bottleneck);
	if (!is_too_often && (!finding__last_link(main)->has_holder || bottleneck->key.kind ||
			      cause->kind == CAUSE_UNKNOWN || cause->kind == CAUSE_GONE))
		return finding__summary(main, false);
	finding__put_lock(text__open(&line), main, main->nr_links - 1, false);
	if (is_too_often) {
		fputs(", taken too often", line.file);
		put_section(line.file, bottleneck, " in ", " by ");
		return text__close(&line);
	}
	if (finding__waits_for_round_trips(main))
		fputs(", held over the client's round trips", line.file);
	else if (is_across_call)
		fprintf(line.file, is_loop ? ", blocked by %s" : ", held across %s",
			cause->place.call);
	else
		fprintf(line.file, is_loop ? ", blocked while %s" : ", held while %s",
			finding__doing(main));
	put_section(line.file, bottleneck,
		    cause->kind == CAUSE_RUNNING || is_across_call ? " in " : ", in ",
		    cause->kind == CAUSE_CLIENT || link__is_of_row(finding__last_link(main)) ?
			    ", after " :
			    ", in ");
	return text__close(&line);
}

char *bottleneck_cause__words(const struct bottleneck_cause *cause)
{
	const struct finding *finding = cause->largest;
	const struct stack *stack = finding->cause.place.stack;
	struct text_buffer line;

	finding__put_state(text__open(&line), finding);
	if (finding->cause.kind == CAUSE_RUNNING && stack) {
		fputs(finding->wait_ns > cause->wait_ns / 2 ? " in " : ", most of all in ",
		      line.file);
		frame__put(line.file, &stack->frames[stack__own_frame(stack)], false);
	}
	return text__close(&line);
}

static bool is_shown(const struct tree *tree, u64 ns, size_t nr_before, size_t most)
{
	return (tree->verbose && nr_before < MOST_WITH_VERBOSE) || !nr_before ||
	       (nr_before < most && ns >= tree->bottleneck->wait_ns / 100 * LEAST_PERCENT);
}

static void write_holder(const struct tree *tree)
{
	const struct bottleneck *bottleneck = tree->bottleneck;
	const struct link *last = finding__last_link(bottleneck->main);
	struct text_buffer line;

	text__open(&line);
	if (last->has_holder && link__is(last, KIND_PTHREAD_POOL)) {
		fputs("Its holders, such as ", line.file);
		party__put(line.file, &last->holder);
		fputs(", were:", line.file);
	} else if (last->has_holder && link__is(last, KIND_PTHREAD_LOOP)) {
		party__put(line.file, &last->holder);
		fputs(" runs it, and was:", line.file);
	} else if (last->has_holder) {
		party__put(line.file, &last->holder);
		fputs(bottleneck->causes.nr > 1 ? " held it. The waiting went to:" :
						  " held it, and was:",
		      line.file);
	} else {
		fputs("The waiting went to:", line.file);
	}
	write_line(tree->out, "   ", &line);
}

static void write_causes(const struct tree *tree)
{
	const struct bottleneck *bottleneck = tree->bottleneck;
	char percent[PERCENT_TEXT_SIZE];

	vec__for_each(cause, &bottleneck->causes) {
		bool is_main = cause->largest == bottleneck->main;
		char *words, *lead;

		if (!is_main &&
		    !is_shown(tree, cause->wait_ns, cause - bottleneck->causes.at, FEW_CAUSES))
			continue;
		words = bottleneck_cause__words(cause);
		lead = xformat("%9s  ",
			       format_percent(percent, cause->wait_ns, bottleneck->wait_ns));
		wrap__write(tree->out, lead, words);
		if (is_main || tree->verbose ||
		    (cause->wait_ns >= bottleneck->wait_ns / 100 * DETAILED_PERCENT &&
		     cause->largest->cause.kind != CAUSE_WAKEUP))
			finding__write_details(cause->largest, lead, tree->verbose, tree->out);
		free(words);
		free(lead);
	}
}

static void write_callees(const struct tree *tree)
{
	const struct bottleneck *bottleneck = tree->bottleneck;
	char percent[PERCENT_TEXT_SIZE];
	const char *before = NULL;

	vec__for_each(callee, &bottleneck->callees) {
		const struct party *party = &finding__last_link(callee->largest)->holder;
		size_t index = callee - bottleneck->callees.at;
		struct text_buffer line;
		char *words, *lead;

		if (!is_shown(tree, callee->wait_ns, index + !tree->verbose, FEW_CAUSES))
			continue;
		if (!index || names_differ(party->comm, before)) {
			party__put(text__open(&line), party);
			fputs(" worked on the answer, and was:", line.file);
			write_line(tree->out, "   ", &line);
		}
		before = party->comm;
		words = bottleneck_cause__words(callee);
		lead = xformat("%9s  ",
			       format_percent(percent, callee->wait_ns, bottleneck->wait_ns));
		wrap__write(tree->out, lead, words);
		if (!index || tree->verbose)
			finding__write_details(callee->largest, lead, tree->verbose, tree->out);
		free(words);
		free(lead);
	}
}

static const char *place_of(const struct party *party)
{
	const struct stack *stack = party->place.stack ?: party->place.kernel_stack;

	if (party->backend.query || !stack)
		return party->backend.query;
	return frame__function(&stack->frames[stack__own_frame(stack)]);
}

/* Those that queue for one row, or one table, are one branch wherever they stand. */
static bool is_in_queue(const struct finding *finding, u32 link)
{
	struct bottleneck_key own, behind;

	if (!link || !source__is_database(finding->chain[link].source))
		return false;
	own = finding__family(finding, link);
	behind = finding__family(finding, link - 1);
	return link__is_of_row(&finding->chain[link]) && !memcmp(&own, &behind, sizeof(own));
}

static void add_branches(struct tree *tree, const struct finding *finding)
{
	struct branch *above = NULL, *branch;

	for (u32 link = finding__nr_up_to_calls(finding); link--;) {
		const struct party *party = finding__waiter_of(finding, link);
		const struct branch_key key = { above, name_without_number(party->comm),
						place_of(party), party->container,
						finding__family(finding, link) };

		if (is_in_queue(finding, link))
			continue;
		branch = map__get(&tree->by_key, &key, sizeof(key), sizeof(*branch));
		if (!branch->largest) {
			*branch = (struct branch){ above, finding, .link = link };
			vec__push(&tree->branches, branch);
		}
		branch->wait_ns += finding->wait_ns;
		branch->holds_up_others |= link;
		if (!link && finding->nr_threads > branch->nr_threads) {
			branch->nr_threads = finding->nr_threads;
			branch->has_mixed_names = finding->has_mixed_names;
		}
		above = branch;
	}
}

static void write_branch(const struct tree *tree, const struct branch *branch, int depth)
{
	const struct finding *finding = branch->largest;
	struct party party = *finding__waiter_of(finding, branch->link);
	char *lead = xformat("   %*s└ ", 2 * MIN(depth, DEEPEST_INDENT), "");
	char *indent = xformat("%*s", (int)wrap__columns(lead) + 2, "");
	struct text_buffer line;
	FILE *text = text__open(&line);

	/* A statement says more than the server's frames do. */
	if (party.backend.query && !tree->verbose)
		party.place = (struct place){};
	if (link__is(&finding->chain[branch->link], KIND_PTHREAD_CALL) && !tree->verbose)
		party.place.kernel_stack = NULL;
	if (!branch->link && finding__is_of_clients(finding))
		fprintf(text, "%ss", party.comm ?: CLIENT_WAITER);
	else
		party__put_many(text, &party, branch->nr_threads, branch->has_mixed_names);
	fputs(" waited ", text);
	if (finding->nr_omitted && branch->link == finding->nr_links - 2)
		fprintf(text, "through %u more lock%s ", finding->nr_omitted,
			finding->nr_omitted == 1 ? "" : "s");
	fputs("for ", text);
	finding__put_lock(text, finding, branch->link, true);
	if (branch->link &&
	    link__is_queued(&finding->chain[branch->link - 1], &finding->chain[branch->link])) {
		fputs(", ahead in the queue", text);
	} else if (branch->link && !branch->nr_threads &&
		   !link__is(&finding->chain[branch->link - 1], KIND_PTHREAD_CALL)) {
		fputs(", and held ", text);
		finding__put_lock(text, finding, branch->link - 1, false);
	}
	write_line(tree->out, lead, &line);
	party__write_place(&party, &finding->chain[branch->link].holder, indent, tree->verbose,
			   tree->out);
	free(lead);
	free(indent);
}

static void write_branches(const struct tree *tree, const struct branch *above, int depth)
{
	size_t nr = 0;

	vec__for_each(each, &tree->branches) {
		const struct branch *branch = *each;
		/* One that has waits of its own needs none below it. */
		bool is_needed = !above || !above->nr_threads;

		if (branch->above != above ||
		    !is_shown(tree, branch->wait_ns, nr + !is_needed, FEW_BRANCHES + !is_needed))
			continue;
		nr++;
		write_branch(tree, branch, depth);
		if (branch->holds_up_others)
			write_branches(tree, branch, depth + 1);
	}
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;

	return CMP(b->wait_ns, a->wait_ns) ?: CMP(b->largest->wait_ns, a->largest->wait_ns);
}

void bottleneck__write(const struct bottleneck *bottleneck, const finding_list *findings,
		       bool verbose, FILE *out)
{
	struct tree tree = { bottleneck, .verbose = verbose, .out = out };

	write_holder(&tree);
	write_causes(&tree);
	write_callees(&tree);
	vec__for_each(index, &bottleneck->findings)
		add_branches(&tree, findings->at[*index]);
	vec__sort(&tree.branches, compare_branches);
	write_branches(&tree, NULL, 0);
	vec__free(&tree.branches);
	map__clear(&tree.by_key);
}
