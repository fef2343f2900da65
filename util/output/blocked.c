// SPDX-License-Identifier: GPL-2.0
/* Hangs for people: each root blocker, what it does, and the tree of those behind it. */
#include "output/blocked.h"
#include "base/text.h"
#include "base/units.h"
#include "model/verdict.h"
#include "output/advice.h"
#include "output/finding_text.h"
#include "output/verdict_text.h"
#include "output/wrap.h"

#include <string.h>

#define MOST_HANGS 10 /* without -v */
#define MOST_BRANCHES 8
#define MOST_GROUPS 5
#define DEEPEST_INDENT 8
#define LEAD_SIZE (2 * DEEPEST_INDENT + 16)

/* Waiters behind one holder that share a line. One that holds up others has its own. */
struct branch {
	const struct thread_snapshot *oldest;
	size_t nr;
};

typedef VEC(struct branch) branch_vec;

struct tree {
	const struct snapshot *snapshot;
	struct map branches; /* of branch_vec, by the holder's id; 0 for the top */
	bool verbose;
	FILE *out;
	const char *evidence; /* the latest that was written */
	bool has_candidates;
};

static void write_line(const struct tree *tree, const char *lead, struct text_buffer *line)
{
	wrap__write(tree->out, lead, text__close(line));
	free(line->data);
}

static void make_lead(char lead[LEAD_SIZE], size_t depth, const char *mark)
{
	snprintf(lead, LEAD_SIZE, "   %*s%s", 2 * (int)MIN(depth, DEEPEST_INDENT), "", mark);
}

static void add_to_branch(branch_vec *branches, size_t *number,
			  const struct thread_snapshot *thread)
{
	struct branch *branch;

	if (!*number) {
		vec__push(branches, (struct branch){ thread, 0 });
		*number = branches->nr;
	}
	branch = &branches->at[*number - 1];
	branch->nr++; /* NOLINT(clang-analyzer-core.NullDereference): numbers are of branches */
	if (thread->wait.since < branch->oldest->wait.since)
		branch->oldest = thread;
}

static void plant(struct tree *tree, const struct hang *hang)
{
	const struct thread_snapshot *threads = tree->snapshot->threads.at;
	struct map alike = {};

	vec__for_each(index, &hang->waiters)
		map__get(&tree->branches, &threads[*index].wait.holder, sizeof(u32),
			 sizeof(branch_vec));
	vec__for_each(index, &hang->waiters) {
		const struct thread_snapshot *thread = &threads[*index];
		const struct row_key *lock = &thread->wait.key;
		bool is_holder = map__find(&tree->branches, &thread->party.tid, sizeof(u32));
		/* A backend wakes to look for deadlocks, and then has no stack for a moment. */
		const char *place =
			thread->party.backend.query ?: place__function(&thread->party.place);
		const u64 key[] = { thread->wait.holder,
				    is_holder ? thread->party.tid : 0,
				    (u64)thread->party.comm,
				    (u64)place,
				    (u64)lock->type,
				    (u64)lock->mode,
				    (u64)lock->lock,
				    (u64)lock->object,
				    lock->addr };

		add_to_branch(map__find(&tree->branches, &thread->wait.holder, sizeof(u32)),
			      map__get(&alike, key, sizeof(key), sizeof(size_t)), thread);
	}
	map__clear(&alike);
}

static void put_waiting(FILE *text, const struct tree *tree, const struct branch *branch)
{
	const struct thread_snapshot *thread = branch->oldest;
	const struct link link = link__of_key(&thread->wait.key);
	char age[TIME_TEXT_SIZE];

	format_time_bare(age, tree->snapshot->time - MIN(thread->wait.since, tree->snapshot->time));
	if (branch->nr > 1) {
		fprintf(text, "%s ×%zu have waited up to %s", thread->party.comm, branch->nr, age);
	} else {
		party__put(text, &thread->party);
		fprintf(text, " has waited %s", age);
	}
	if (thread->wait.flags & WAIT_IS_UNEXPLAINED) {
		fputs(" in the kernel", text);
	} else if ((thread->wait.flags & WAIT_IS_IDLE) && !link__is(&link, KIND_PTHREAD_CALL)) {
		fputs(" for that thread to end", text);
	} else {
		fputs(" for ", text);
		link__put_lock(text, &link, true);
	}
	if (thread->wait.flags & WAIT_HAS_TIMEOUT)
		fputs(", with a time limit", text);
}

/* The tree has one holder for each waiter, but all of them must go. */
static void write_other_holders(const struct tree *tree, const struct thread_snapshot *thread,
				const char *lead)
{
	const struct blockers *all = snapshot__blockers(tree->snapshot, thread->party.tid);
	struct text_buffer line;

	if (!all || all->nr_holders < 2)
		return;
	fprintf(text__open(&line), "behind %zu holders in all:", all->nr_holders);
	for (size_t i = 0; i < all->nr_holders; i++) {
		if (i == MOST_BRANCHES && !tree->verbose) {
			fputs(" …", line.file);
			break;
		}
		fprintf(line.file, " %llu", all->ids.at[i]);
	}
	write_line(tree, lead, &line);
}

static void write_evidence(struct tree *tree, const struct thread_snapshot *thread,
			   const struct thread_snapshot *holder, const char *lead)
{
	struct text_buffer line;

	if (!thread->wait.inferred)
		return;
	tree->evidence = thread->wait.inferred;
	fputs("behind ", text__open(&line));
	party__put(line.file, &holder->party);
	fprintf(line.file, ", as inferred: %s", tree->evidence);
	write_line(tree, lead, &line);
}

static void write_suspect(const struct tree *tree, const struct thread_snapshot *thread)
{
	struct text_buffer line;

	party__put(text__open(&line), &thread->party);
	write_line(tree, "     ", &line);
	party__write_place(&(struct party){ .place.stack = thread->party.place.stack }, NULL,
			   "         ", tree->verbose, tree->out);
}

/* The threads that may hold a lock with no known holder. Returns whether there are any. */
static bool write_candidates(const struct tree *tree, const struct hang *hang)
{
	const struct snapshot *snapshot = tree->snapshot;
	const struct blockers *list = NULL;
	struct map shown = {};

	vec__for_each(index, &hang->waiters) {
		const struct thread_snapshot *waiter = &snapshot->threads.at[*index];

		if (!waiter->wait.holder && waiter->wait.key.source == SOURCE_PTHREAD)
			list = list ?: snapshot__blockers(snapshot, waiter->party.tid);
	}
	if (!list)
		return false;
	fprintf(tree->out,
		"\n   %zu are inside functions that take this lock. The likeliest come first:\n",
		list->ids.nr);
	vec__for_each(id, &list->ids) {
		const struct thread_snapshot *thread = snapshot__thread(snapshot, *id);

		if (!thread ||
		    (!tree->verbose && map__find(&shown, &thread->party.place.stack, sizeof(u64))))
			continue;
		map__get(&shown, &thread->party.place.stack, sizeof(u64), 0);
		write_suspect(tree, thread);
	}
	map__clear(&shown);
	return true;
}

/* The holder must be one of those that wait for something else. */
static void write_other_sleepers(const struct tree *tree, const struct hang *hang)
{
	u32 pid = tree->snapshot->threads.at[hang->waiters.at[0]].party.pid;
	struct map shown = {};

	vec__for_each(thread, &tree->snapshot->threads) {
		const struct stack *stack = thread->party.place.stack;

		if (thread->party.pid != pid || map__find(&shown, &stack, sizeof(u64)) ||
		    u64_vec__has(&hang->waiters, thread - tree->snapshot->threads.at))
			continue;
		if (!map__size(&shown))
			fputs("\n   The other threads wait too, and one of them may hold it:\n",
			      tree->out);
		map__add(&shown, &stack, sizeof(u64), 0);
		write_suspect(tree, thread);
	}
	map__clear(&shown);
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return CMP(a->oldest->wait.since, b->oldest->wait.since);
}

/* It takes the holder's branches away, so that a cycle is gone round once. */
static void write_branches(struct tree *tree, u32 holder, size_t depth)
{
	branch_vec *entry = map__find(&tree->branches, &holder, sizeof(holder)), branches = {};
	const struct thread_snapshot *above = snapshot__thread(tree->snapshot, holder);
	char lead[LEAD_SIZE];
	size_t more = 0;

	if (entry) {
		branches = *entry;
		map__remove(&tree->branches, entry);
	}
	vec__sort(&branches, compare_branches);
	vec__for_each(branch, &branches) {
		const struct thread_snapshot *thread = branch->oldest;
		struct party party = thread->party;
		struct text_buffer line;

		if (!tree->verbose && branch - branches.at >= MOST_BRANCHES &&
		    !map__find(&tree->branches, &party.tid, sizeof(u32))) {
			more += branch->nr;
			continue;
		}
		put_waiting(text__open(&line), tree, branch);
		make_lead(lead, depth, "└ ");
		write_line(tree, lead, &line);
		make_lead(lead, depth + 2, "");
		if (thread->wait.key.source != SOURCE_KERNEL && !tree->verbose)
			party.place.kernel_stack = NULL;
		/* No thread is shown above a cycle. */
		party__write_place(&party, above && (depth || !above->cycle) ? &above->party : NULL,
				   lead, tree->verbose, tree->out);
		write_other_holders(tree, thread, lead);
		if (thread->wait.inferred != tree->evidence && above)
			write_evidence(tree, thread, above, lead);
		write_branches(tree, party.tid, depth + 1);
	}
	make_lead(lead, depth, "└ ");
	if (more)
		fprintf(tree->out, "%sand %zu more threads; -v shows all\n", lead, more);
	vec__free(&branches);
}

static void write_cycle(const struct tree *tree, const struct thread_snapshot *first)
{
	const struct thread_snapshot *thread = first;
	struct text_buffer line;
	FILE *text = text__open(&line);

	fputs("DEADLOCK: ", text);
	do {
		const struct link link = link__of_key(&thread->wait.key);

		party__put(text, &thread->party);
		fputs(" -> ", text);
		if (link__is(&link, KIND_PTHREAD_CALL))
			fprintf(text, "its %s", link.lock ?: "call");
		else if (thread->wait.flags & WAIT_IS_IDLE)
			fputs(link.type, text);
		else
			link__put_lock(text, &link, false);
		fputs(" -> ", text);
		thread = snapshot__thread(tree->snapshot, thread->wait.holder);
	} while (thread != first);
	party__put(text, &first->party);
	write_line(tree, "   ", &line);
}

static const char *kind_of_waiters(const struct finding *finding)
{
	if (finding__is_of_clients(finding))
		return finding->waiters.comm ?: CLIENT_WAITER;
	return is_goroutine(finding->waiters.tid) ? "goroutine" : "thread";
}

static void write_hang(struct tree *tree, const struct hang *hang, size_t number)
{
	const struct thread_snapshot *root = snapshot__thread(tree->snapshot, hang->root);
	const struct finding *finding = hang->findings.at;
	char *summary = finding__summary(finding, true), *advice = finding__advice(finding);
	char lead[LEAD_SIZE], age[TIME_TEXT_SIZE];
	struct text_buffer line;

	fputc('\n', tree->out);
	snprintf(lead, sizeof(lead), "%zu. ", number);
	fprintf(text__open(&line), "%zu %s%s, for %s: %s", hang->nr_targets,
		kind_of_waiters(finding), hang->nr_targets == 1 ? "" : "s",
		format_time_bare(age, hang->longest_ns), summary);
	write_line(tree, lead, &line);
	fputc('\n', tree->out);
	if (hang->is_endless)
		fputs("   DEADLOCK: all threads of this process wait, and none with a time limit\n",
		      tree->out);
	tree->evidence = root && root->cycle ? NULL : finding__last_link(finding)->inferred;
	if (root && root->cycle)
		write_cycle(tree, root);
	else
		finding__write_root(finding, tree->verbose, tree->out);
	plant(tree, hang);
	write_branches(tree, hang->root, 0);
	if (!hang->root && write_candidates(tree, hang))
		tree->has_candidates = true;
	else if (!hang->root && hang->is_endless)
		write_other_sleepers(tree, hang);
	advice__write(advice, tree->out);
	free(advice);
	free(summary);
}

static int compare_sizes(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return CMP(a->nr, b->nr) ?: CMP(a->oldest->goroutine, b->oldest->goroutine);
}

/* A holder is seldom at the same place as many others, so those that are alone come first. */
static void write_other_goroutines(const struct tree *tree)
{
	branch_vec branches = {};
	struct map alike = {};
	size_t more = 0;

	vec__for_each(thread, &tree->snapshot->threads) {
		const void *key[] = { thread->party.comm, thread->party.place.stack };

		if (thread->goroutine && !thread__is_blocked(thread))
			add_to_branch(&branches, map__get(&alike, key, sizeof(key), sizeof(size_t)),
				      thread);
	}
	vec__sort(&branches, compare_sizes);
	if (branches.nr)
		fputs("\nNo goroutine was found to hold it. It may be one of the waiters, or one of these:\n\n",
		      tree->out);
	vec__for_each(branch, &branches) {
		const struct party *party = &branch->oldest->party;
		struct text_buffer line;

		if (!tree->verbose && branch - branches.at >= MOST_HANGS) {
			more += branch->nr;
			continue;
		}
		party__put(text__open(&line), party);
		if (branch->nr > 1)
			fprintf(line.file, " ×%zu", branch->nr);
		if (branch->oldest->state == 'R')
			fputs(", running", line.file);
		else if (party->place.call)
			fprintf(line.file, ", waiting in %s", party->place.call);
		write_line(tree, "   ", &line);
		party__write_place(party, party, "       ", tree->verbose, tree->out);
	}
	if (more)
		fprintf(tree->out, "   and %zu more goroutines; -v shows all\n", more);
	map__clear(&alike);
	vec__free(&branches);
}

struct thread_counts {
	size_t all, hung, briefly, doubtful;
	size_t goroutines, hung_goroutines; /* among those; the latter are behind no known holder */
	size_t hung_clients;
};

static struct thread_counts count_threads(const struct hangs *hangs)
{
	struct thread_counts counts = {};

	vec__for_each(thread, &hangs->snapshot->threads) {
		if (is_client(thread->party.tid))
			continue;
		counts.all += thread->is_target;
		counts.goroutines += !!thread->goroutine;
		if (!thread->is_target || thread->state == 'Z')
			continue;
		counts.briefly += thread__is_blocked(thread);
		counts.doubtful += !thread__is_blocked(thread) && !thread->doing.is_understood;
	}
	vec__for_each(hang, &hangs->ranked) {
		size_t clients = 0;

		vec__for_each(index, &hang->waiters)
			clients += is_client(hangs->snapshot->threads.at[*index].party.tid);
		counts.hung_clients += clients;
		counts.hung += hang->nr_targets - clients;
		if (is_goroutine(hang->findings.at->waiters.tid) && !hang->root &&
		    !link__is(finding__last_link(hang->findings.at), KIND_PTHREAD_POOL))
			counts.hung_goroutines += hang->nr_targets;
	}
	return counts;
}

static void write_verdict(const struct tree *tree, const struct hangs *hangs)
{
	struct thread_counts counts = count_threads(hangs);
	const char *others = counts.goroutines ? " and goroutines" : "";
	struct text_buffer line;
	FILE *text = text__open(&line);

	fprintf(text, "%s: ", hangs->target);
	if (counts.hung)
		fprintf(text, "%zu of %zu threads%s %s hung.", counts.hung, counts.all, others,
			counts.hung == 1 ? "is" : "are");
	else if (counts.hung_clients)
		fprintf(text, "%zu request%s not being served.", counts.hung_clients,
			counts.hung_clients == 1 ? " is" : "s are");
	else if (hangs__verdict(hangs) == VERDICT_NOT_LOCKS)
		fprintf(text, "no hang among %zu thread%s%s.", counts.all,
			counts.all == 1 ? "" : "s", others);
	else
		fputs("cannot tell whether anything is hung.", text);
	gaps__put(text, &hangs->snapshot->notes, tree->verbose);
	if (!hangs->ranked.nr && counts.doubtful)
		fprintf(text,
			" %zu of %zu threads%s %s in something that is not known to be idle, or to "
			"be a lock.",
			counts.doubtful, counts.all, others,
			counts.doubtful == 1 ? "waits" : "wait");
	if (!hangs->ranked.nr && counts.briefly)
		fprintf(text,
			" %zu had just begun to wait for a lock; for slowness, try 'perf locks why'.",
			counts.briefly);
	write_line(tree, "", &line);
}

/* The larger crowd first; then the deeper stack, since an idle thread is near its loop. */
static int compare_crowds(const void *left, const void *right)
{
	const struct time_group *a = *(const struct time_group *const *)left;
	const struct time_group *b = *(const struct time_group *const *)right;

	if (a->nr_threads != b->nr_threads)
		return CMP(b->nr_threads, a->nr_threads);
	return CMP(stack__depth(b->who.place.stack), stack__depth(a->who.place.stack));
}

/* For an answer that has no hang. */
static void write_groups(const struct tree *tree, const struct hangs *hangs)
{
	struct group_choice choice = { .most = MOST_GROUPS, .verbose = tree->verbose };
	group_list groups = {};

	time_groups__rank(&hangs->groups, &groups);
	vec__sort(&groups, compare_crowds);
	choice.is_understood = !group_choice__has_any(&choice, &groups);
	if (groups.nr && (hangs->pid || !choice.is_understood)) {
		fputc('\n', tree->out);
		groups__write(&groups, &choice, tree->out);
	}
	if (!choice.is_understood)
		groups__write_remedy(&groups, tree->out);
	vec__free(&groups);
}

void hangs__write_text(const struct hangs *hangs, bool verbose, FILE *out)
{
	struct tree tree = { .snapshot = hangs->snapshot, .verbose = verbose, .out = out };
	size_t shown = verbose ? hangs->ranked.nr : MIN(hangs->ranked.nr, MOST_HANGS);

	write_verdict(&tree, hangs);
	for (size_t i = 0; i < shown; i++)
		write_hang(&tree, &hangs->ranked.at[i], i + 1);
	if (shown < hangs->ranked.nr)
		fprintf(out, "\nNot shown: %zu smaller hangs. -v shows all.\n",
			hangs->ranked.nr - shown);
	if (hangs->pid && count_threads(hangs).hung_goroutines && !tree.has_candidates)
		write_other_goroutines(&tree);
	if (!shown)
		write_groups(&tree, hangs);
}
