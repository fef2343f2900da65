// SPDX-License-Identifier: GPL-2.0
/*
 * One slow critical section makes many findings: one for each state of its holder, and for each way
 * in which others queue behind it. They have in common the last lock, and the function or statement
 * under which that was held. So those two are a bottleneck's key.
 *
 * A finding tells its section in one of three ways, which are tried in this order:
 *
 *   1. The holder let go in it. A function that ends with a jump to the unlock has no frame by
 * then, but is known from any stack that has the same return address.
 *   2. The holder's stack passes a function in which others took or released that lock.
 *   3. It is the innermost function that nearly all of the lock's other such stacks pass too.
 *
 * Time with no holder, as in a hand-over, goes to the largest bottleneck of its lock. Every finding
 * is in exactly one, so their times add up to the waiting.
 */
#include "model/bottleneck.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define NEARLY_ALL_PERCENT 90
/* Of the time with a holder. Work and queueing come with any call that blocks. */
#define BLOCKED_PERCENT 25
#define HAND_OVER_PERCENT 30
#define MANY_WAITS_A_SECOND 1000
#define VERY_MANY_WAITS_A_SECOND 50000

struct section {
	const char *name;
	const struct frame *frame;
};

/* What is known of one function, for one family of locks. */
struct function_use {
	u64 passed_ns; /* by the stacks of the findings that do not tell their section */
	const struct finding *counted;
	bool takes_lock;
	const struct frame *refined; /* of the address of a release: see refine() */
};

/* Where the time goes that has no section. */
struct largest {
	size_t number; /* an index plus one */
	u64 wait_ns;
};

struct builder {
	bottleneck_vec *all;
	struct map uses, numbers; /* by keys with a section */
	struct map largest;	  /* by keys without */
};

/* A database's cache has a lock for the whole, and one for each buffer. One fix serves them all. */
static const char *cache_of(const struct link *link)
{
	static const char *const caches[][2] = {
		{ "Subtrans@(SLRU|Buffer)", "Subtrans" },
		{ "MultiXact@(Offset|Member)@(SLRU|Buffer)", "MultiXact" },
		{ "Xact@(SLRU|Buffer)", "Xact" },
	};

	for (size_t i = 0;
	     source__is_database(link->source) && link->lock && i < ARRAY_SIZE(caches); i++) {
		if (!fnmatch(caches[i][0], link->lock, FNM_EXTMATCH))
			return intern(caches[i][1]);
	}
	return NULL;
}

struct bottleneck_key finding__family(const struct finding *finding, u32 index)
{
	const struct link *link = &finding->chain[index];
	struct bottleneck_key key = { .source = link->source };

	key.type = link->type ? lock_type__family(link->type) : NULL;
	key.lock = link->lock ? intern_n(link->lock, name_without_offset(link->lock)) : NULL;
	key.lock = cache_of(link) ?: key.lock;
	if (link__is_of_row(link)) {
		key.lock = intern("rows");
		key.table = finding__table_of_rows(finding, index);
	} else {
		key.table = name_without_schema(link__key(link).object);
	}
	return key;
}

static struct bottleneck_key last_family(const struct finding *finding)
{
	return finding__family(finding, finding->nr_links - 1);
}

static struct function_use *use_of(struct builder *b, struct bottleneck_key key,
				   const struct frame *frame)
{
	key.section = frame__function(frame);
	return map__get(&b->uses, &key, sizeof(key), sizeof(struct function_use));
}

static struct function_use *use_of_address(struct builder *b, struct bottleneck_key key,
					   const struct frame *frame)
{
	key.section = frame->name;
	return map__get(&b->uses, &key, sizeof(key), sizeof(struct function_use));
}

static struct section section_at(const struct frame *frame)
{
	return (struct section){ frame__function(frame), frame };
}

/* A row is held until its transaction ends, so what counts is the statement that took it. */
static const char *statement_of(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);

	if (!link__is_of_row(last) || link__has_long_transaction(last))
		return last->holder.backend.query;
	return finding__waiter_of(finding, finding->nr_links - 1)->backend.query;
}

static bool goes_by_statement(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);

	return lock_type__is_of_transaction(last->type, last->source);
}

/* The interpreter lets go of its lock wherever it happens to be. */
static const struct stack *release_of(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);

	return link__is_gil(last) || !last->has_holder ? NULL : last->release;
}

static const struct stack *stack_of_holder(const struct finding *finding)
{
	const struct place *place = &finding->cause.place;
	const struct link *last = finding__last_link(finding);

	if (!last->has_holder)
		return NULL;
	return place->stack ?: last->source == SOURCE_KERNEL ? place->kernel_stack : NULL;
}

/* Past the program's own frames. */
static size_t end_of(const struct stack *stack)
{
	size_t first = stack__own_frame(stack), end = stack->depth;

	while (end > first + 1 &&
	       (frame__is_startup(&stack->frames[end - 1]) ||
		stack->frames[end - 1].is_library > stack->frames[first].is_library))
		end--;
	return end;
}

/*
 * A better name for the section than the function at @release; or NULL. That is the program's own
 * function for a lock of the kernel, and else one that was called from that very address.
 */
static const struct frame *refine(const struct frame *release, const struct finding *finding)
{
	const struct stack *stack = finding->cause.place.stack;

	if (stack && finding__last_link(finding)->source == SOURCE_KERNEL)
		return &stack->frames[stack__own_frame(stack)];
	/* Only an address in native code tells one call from another. */
	if (!release->name[name_without_offset(release->name)])
		return NULL;
	for (size_t i = 1; stack && i < stack->depth; i++) {
		if (stack->frames[i].name == release->name && !stack->frames[i - 1].is_library)
			return &stack->frames[i - 1];
	}
	return NULL;
}

/* A release that is deferred lies in a function literal of the one that has the section. */
static const struct frame *releasing_frame(const struct stack *release)
{
	size_t own = stack__own_frame(release);
	const struct frame *frame = &release->frames[own];
	const char *outer = own + 1 < release->depth ? function_of(frame[1].name) : NULL;
	const char *rest =
		outer && starts_with(frame->name, outer) ? frame->name + strlen(outer) : "";

	return frame + (starts_with(rest, ".func") || starts_with(rest, ".deferwrap"));
}

static void note_release(struct builder *b, struct bottleneck_key key, const struct frame *release,
			 const struct finding *finding)
{
	const struct frame *refined = refine(release, finding);
	struct function_use *address = use_of_address(b, key, release);

	/* One address may have many, as with a call by a pointer. The largest finding's is first.
	 */
	address->refined = address->refined ?: refined;
	use_of(b, key, refined ?: release)->takes_lock = true;
}

static void note_functions(struct builder *b, const struct finding *finding)
{
	const struct stack *taker = finding__waiter_of(finding, finding->nr_links - 1)->place.stack;
	const struct stack *release = release_of(finding), *stack = stack_of_holder(finding);
	const struct bottleneck_key key = last_family(finding);

	if (taker && !link__is_gil(finding__last_link(finding)))
		use_of(b, key, &taker->frames[stack__own_frame(taker)])->takes_lock = true;
	if (release)
		note_release(b, key, releasing_frame(release), finding);
	if (release || !stack)
		return;
	for (size_t i = stack__own_frame(stack), end = end_of(stack); i < end; i++) {
		struct function_use *use = use_of(b, key, &stack->frames[i]);

		use->passed_ns += use->counted == finding ? 0 : finding->wait_ns;
		use->counted = finding;
	}
}

/* A release in compiled Java may have only the method that its own was inlined into. */
static const struct frame *taker_below(struct builder *b, struct bottleneck_key key,
				       const struct frame *release, const struct stack *stack)
{
	const struct frame *taker = NULL;

	for (size_t i = 0; key.lock && stack && i < stack->depth; i++) {
		if (stack->frames[i].name == release->name)
			return taker;
		if (!taker && use_of(b, key, &stack->frames[i])->takes_lock)
			taker = &stack->frames[i];
	}
	return NULL;
}

static struct section section_by_release(struct builder *b, struct bottleneck_key key,
					 const struct finding *finding, const struct stack *release)
{
	const struct frame *frame = releasing_frame(release);
	const struct frame *refined =
		refine(frame, finding) ?: taker_below(b, key, frame, finding->cause.place.stack);
	struct function_use *address = use_of_address(b, key, frame);

	address->refined = address->refined ?: refined;
	return section_at(refined ?: address->refined ?: frame);
}

/* The function that a loop's library has called; NULL if the loop is the program's own. */
static const struct frame *callback_of(const struct stack *stack)
{
	size_t i = stack__own_frame(stack);

	while (i < stack->depth && !stack->frames[i].is_library)
		i++;
	return i && i < stack->depth && !frame__is_startup(&stack->frames[i]) &&
			       !stack->frames[i - 1].is_library ?
		       &stack->frames[i - 1] :
		       NULL;
}

static struct section find_section(struct builder *b, struct bottleneck_key key,
				   const struct finding *finding)
{
	const struct stack *release = release_of(finding), *stack = stack_of_holder(finding);
	bool is_of_pool = link__is(finding__last_link(finding), KIND_PTHREAD_POOL);
	bool is_of_loop = link__is(finding__last_link(finding), KIND_PTHREAD_LOOP);
	size_t first, end;
	u64 most = 0;

	if (goes_by_statement(finding))
		return (struct section){ .name = statement_of(finding) };
	if (cache_of(finding__last_link(finding)))
		return (struct section){};
	if (release)
		return section_by_release(b, key, finding, release);
	if (!stack)
		return (struct section){};
	if (is_of_loop && callback_of(stack))
		return section_at(callback_of(stack));
	first = stack__own_frame(stack);
	end = end_of(stack);
	for (size_t i = first; i < end; i++) {
		const struct function_use *use = use_of(b, key, &stack->frames[i]);

		/* One function may take a pool's shares for all kinds of work. */
		if (use->takes_lock)
			return section_at(&stack->frames[i - (is_of_pool && i > first &&
							      !stack->frames[i - 1].is_library)]);
		most = MAX(most, use->passed_ns);
	}
	/* It may have been called from any section, as assembly with no unwind table is. */
	if (stack->is_cut && stack->depth == 1 && (is_of_pool || is_of_loop))
		return (struct section){};
	while (use_of(b, key, &stack->frames[first])->passed_ns < most / 100 * NEARLY_ALL_PERCENT)
		first++;
	return section_at(&stack->frames[first]);
}

static bool stands_alone(const struct finding *finding)
{
	return finding->cause.kind == CAUSE_DEADLOCK || finding->cause.kind == CAUSE_PROFILER ||
	       (finding->cause.kind == CAUSE_STOPPED && !finding__last_link(finding)->has_holder);
}

static struct bottleneck *bottleneck_at(struct builder *b, const struct bottleneck_key *key,
					struct section section)
{
	size_t *number = map__get(&b->numbers, key, sizeof(*key), sizeof(*number));

	if (!*number) {
		vec__push(b->all, (struct bottleneck){ .key = *key, .section = section.frame });
		*number = b->all->nr;
	}
	return &b->all->at[*number - 1];
}

static void add_finding(struct bottleneck *bottleneck, const struct finding *finding, size_t index)
{
	vec__push(&bottleneck->findings, index);
	bottleneck->wait_ns += finding->wait_ns;
	bottleneck->estimated_ns += finding->estimated_ns;
	bottleneck->error_ns = hypot(bottleneck->error_ns, finding->error_ns);
	bottleneck->max_ns = MAX(bottleneck->max_ns, finding->max_ns);
	bottleneck->before_ns = MAX(bottleneck->before_ns, finding->before_ns);
	bottleneck->count = MAX(bottleneck->count, finding->count);
}

/* A lock with no name is known by a function that takes it. */
static struct largest *largest_of(struct builder *b, const struct finding *finding)
{
	const struct stack *taker = finding__waiter_of(finding, finding->nr_links - 1)->place.stack;
	struct bottleneck_key key = last_family(finding);

	if (!key.lock && taker && !link__is_gil(finding__last_link(finding)))
		key.section = frame__function(&taker->frames[stack__own_frame(taker)]);
	return map__get(&b->largest, &key, sizeof(key), sizeof(struct largest));
}

/* False if it has no section. */
static bool place_by_section(struct builder *b, const struct finding *finding, size_t index)
{
	struct bottleneck_key key = last_family(finding);
	struct section section = {};
	struct bottleneck *bottleneck;
	struct largest *largest;

	if (stands_alone(finding)) {
		key.kind = finding->cause.kind;
		key.table = finding->cause.object;
	} else {
		section = find_section(b, key, finding);
		if (!section.name)
			return false;
	}
	key.section = section.name;
	bottleneck = bottleneck_at(b, &key, section);
	add_finding(bottleneck, finding, index);
	largest = largest_of(b, finding);
	if (!key.kind && bottleneck->wait_ns > largest->wait_ns)
		*largest = (struct largest){ bottleneck - b->all->at + 1, bottleneck->wait_ns };
	return true;
}

static void place_by_lock(struct builder *b, const struct finding *finding, size_t index)
{
	struct largest *largest = largest_of(b, finding);

	if (!largest->number) {
		vec__push(b->all, (struct bottleneck){ .key = last_family(finding) });
		largest->number = b->all->nr;
	}
	add_finding(&b->all->at[largest->number - 1], finding, index);
}

static int compare_causes(const void *left, const void *right)
{
	const struct bottleneck_cause *a = left, *b = right;

	return CMP(b->wait_ns, a->wait_ns) ?: CMP(a->largest->cause.kind, b->largest->cause.kind);
}

static void add_up_causes(struct bottleneck *bottleneck, const finding_list *findings)
{
	struct map numbers = {};

	vec__for_each(index, &bottleneck->findings) {
		const struct finding *finding = findings->at[*index];
		const struct cause *cause = &finding->cause;
		const u64 key[] = { cause->kind, cause__is_on_cpu(cause->kind) ||
								 cause->kind == CAUSE_THROTTLED ||
								 cause->kind == CAUSE_CLIENT ?
							 0 :
							 (u64)cause->place.call };
		size_t *number = map__get(&numbers, key, sizeof(key), sizeof(*number));

		if (!*number) {
			vec__push(&bottleneck->causes,
				  (struct bottleneck_cause){ .largest = finding });
			*number = bottleneck->causes.nr;
		}
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): numbers are of causes */
		bottleneck->causes.at[*number - 1].wait_ns += finding->wait_ns;
	}
	map__clear(&numbers);
	vec__sort(&bottleneck->causes, compare_causes);
}

/* It takes over those of @findings that are not as in @whole. */
static void add_up_callees(struct bottleneck *bottleneck, const finding_list *findings,
			   const finding_list *whole)
{
	struct map numbers = {};

	vec__for_each(index, &bottleneck->findings) {
		const struct finding *finding = whole->at[*index];
		const u64 key[] = {
			(u64)name_without_number(finding__last_link(finding)->holder.comm),
			finding->cause.kind,
			cause__is_on_cpu(finding->cause.kind) ? 0 : (u64)finding->cause.place.call
		};
		size_t *number;

		if (finding == findings->at[*index])
			continue;
		vec__push(&bottleneck->shortened, (struct finding *)findings->at[*index]);
		if (finding__ends_in_delegated_io(finding) &&
		    finding__nr_up_to_calls(finding) + 1 == finding->nr_links)
			continue;
		number = map__get(&numbers, key, sizeof(key), sizeof(*number));
		if (!*number) {
			vec__push(&bottleneck->callees,
				  (struct bottleneck_cause){ .largest = finding });
			*number = bottleneck->callees.nr;
		}
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): numbers are of callees */
		bottleneck->callees.at[*number - 1].wait_ns += finding->wait_ns;
	}
	map__clear(&numbers);
	vec__sort(&bottleneck->callees, compare_causes);
}

static u32 count_names(const struct bottleneck *bottleneck, const finding_list *findings)
{
	struct map names = {};
	u32 nr;

	vec__for_each(index, &bottleneck->findings)
		map__get(&names, &finding__last_link(findings->at[*index])->lock, sizeof(char *),
			 0);
	nr = map__size(&names);
	map__clear(&names);
	return nr;
}

/* A call that blocks, if it has a fair part; else the largest state of a holder that is known. */
static const struct finding *main_finding(const struct bottleneck *bottleneck)
{
	u64 held = bottleneck->wait_ns - bottleneck__time_of(bottleneck, CAUSE_WAKEUP) -
		   bottleneck__time_of(bottleneck, CAUSE_UNKNOWN);
	const struct finding *best = NULL;

	if (held < bottleneck->wait_ns / 10)
		return bottleneck->causes.at->largest;
	vec__for_each(cause, &bottleneck->causes) {
		enum cause_kind kind = cause->largest->cause.kind;

		if (kind == CAUSE_UNKNOWN || kind == CAUSE_WAKEUP)
			continue;
		if (!cause__is_on_cpu(kind) && cause->wait_ns >= held / 100 * BLOCKED_PERCENT)
			return cause->largest;
		best = best ?: cause->largest;
	}
	return best ?: bottleneck->causes.at->largest;
}

static int compare_indexes(const void *left, const void *right)
{
	return CMP(*(const u64 *)left, *(const u64 *)right);
}

static int compare_bottlenecks(const void *left, const void *right)
{
	const struct bottleneck *a = left, *b = right;

	return CMP(b->wait_ns, a->wait_ns) ?: CMP(a->findings.at[0], b->findings.at[0]);
}

/* A call is no lock, so the key is that of the lock which was held across it. */
static finding_list without_last_calls(const finding_list *whole)
{
	finding_list findings = {};

	vec__for_each(finding, whole) {
		struct finding *shorter = NULL;

		if (finding__nr_up_to_calls(*finding) < (*finding)->nr_links) {
			shorter = xzalloc(1, sizeof(*shorter));
			*shorter = finding__up_to_calls(*finding);
		}
		vec__push(&findings, shorter ?: *finding);
	}
	return findings;
}

void bottlenecks__build(bottleneck_vec *all, const finding_list *whole)
{
	finding_list list = without_last_calls(whole), *findings = &list;
	struct builder b = { .all = all };
	u64_vec rest = {};

	if (!list.at)
		return;
	vec__for_each(finding, findings) {
		if (!goes_by_statement(*finding))
			note_functions(&b, *finding);
	}
	for (size_t i = 0; i < findings->nr; i++) {
		if (!place_by_section(&b, findings->at[i], i))
			vec__push(&rest, i);
	}
	vec__for_each(index, &rest)
		place_by_lock(&b, findings->at[*index], *index);
	vec__for_each(bottleneck, all) {
		vec__sort(&bottleneck->findings, compare_indexes);
		add_up_causes(bottleneck, findings);
		add_up_callees(bottleneck, findings, whole);
		bottleneck->main = main_finding(bottleneck);
		bottleneck->nr_names = count_names(bottleneck, findings);
	}
	vec__sort(all, compare_bottlenecks);
	vec__free(&rest);
	vec__free(&list);
	map__clear(&b.uses);
	map__clear(&b.numbers);
	map__clear(&b.largest);
}

void bottlenecks__release(bottleneck_vec *all)
{
	vec__for_each(bottleneck, all) {
		vec__free(&bottleneck->findings);
		vec__free(&bottleneck->causes);
		vec__free(&bottleneck->callees);
		vec__for_each(finding, &bottleneck->shortened)
			free(*finding);
		vec__free(&bottleneck->shortened);
	}
	vec__free(all);
}

struct link bottleneck__link(const struct bottleneck *bottleneck)
{
	struct link link = *finding__last_link(bottleneck->main);

	if (bottleneck->nr_names > 1 && !link__is_of_row(&link)) {
		link.lock = bottleneck->key.lock;
		link.nr_locks = MAX(link.nr_locks, bottleneck->nr_names);
		link.addr = 0;
	}
	return link;
}

u64 bottleneck__time_of(const struct bottleneck *bottleneck, enum cause_kind kind)
{
	u64 ns = 0;

	vec__for_each(cause, &bottleneck->causes)
		ns += cause->largest->cause.kind == kind ? cause->wait_ns : 0;
	return ns;
}

const struct frame *bottleneck__nameless_frame(const struct bottleneck *bottleneck)
{
	const struct finding *main = bottleneck->main;
	const struct stack *stacks[] = { main->cause.place.stack, main->waiters.place.stack };

	if (goes_by_statement(main))
		return NULL;
	if (bottleneck->section && frame__is_offset(bottleneck->section))
		return bottleneck->section;
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		const struct frame *own =
			stacks[i] ? &stacks[i]->frames[stack__own_frame(stacks[i])] : NULL;

		if (own && frame__is_offset(own))
			return own;
	}
	return NULL;
}

bool bottleneck__is_taken_too_often(const struct bottleneck *bottleneck, u64 duration)
{
	double rate = (double)bottleneck->count * NSEC_PER_SEC / MAX(duration, 1);

	if (!cause__is_on_cpu(bottleneck->main->cause.kind) ||
	    goes_by_statement(bottleneck->main) ||
	    link__is_gil(finding__last_link(bottleneck->main)) ||
	    link__is(finding__last_link(bottleneck->main), KIND_PTHREAD_POOL))
		return false;
	return rate >= VERY_MANY_WAITS_A_SECOND ||
	       (rate >= MANY_WAITS_A_SECOND &&
		bottleneck__time_of(bottleneck, CAUSE_WAKEUP) >=
			bottleneck->wait_ns / 100 * HAND_OVER_PERCENT);
}
