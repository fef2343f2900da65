// SPDX-License-Identifier: GPL-2.0
/*
 * Learns the size of the kernel's frames, for the walk in kernel_stack.bpf.h.
 *
 * A sample has the unwinder's return addresses and the raw words of the same stack. A frame's size
 * is the distance between two of those addresses among the words. But earlier calls have left stale
 * copies all over the stack, so the addresses are placed twice, in order: each as early as it can
 * lie, and each as late.
 *
 *   frames     A B C D
 *   words      . A . B . B . C . . D . B
 *   earliest     A   B       C     D
 *   latest       A       B   C     D        only C's size is certain
 *
 * Where the kernel begins each system call at a random depth, nearly every sample has copies of the
 * outermost addresses. But a copy's distance from the frame before it changes from one sample to
 * the next, and the true address's does not. So the distances that are in doubt are kept, and later
 * samples strike them out until one is left. A function that keeps its own return address, as
 * kfree() does, has a copy that never moves. There the kernel's unwind table picks among the
 * places.
 *
 * A size is learned only where both addresses are certain. A frame that then shows another size, by
 * more than the one word of alignment, is left to the unwinder for good.
 */
#include "locks/kernel/frames.h"
#include "arch/arch.h"
#include "base/msg.h"
#include "base/text.h"

#include <string.h>

#define FRAME_KNOWN (1U << 31) /* so that no entry is 0 */
#define FRAME_STEP (FRAME_WORDS | FRAME_TO_TOP)

/* Where each frame's address can lie among the stack's words, if all are to lie in order. */
struct placement {
	u32 earliest[MAX_STACK_WORDS], latest[MAX_STACK_WORDS];
	size_t nr; /* frames that were found at all */
};

static volatile u64 *way_of(const struct frame_learner *learner, u64 ip)
{
	volatile u64 *set = learner->table->entry[frame_set(ip)];

	for (int way = 0; frame_fits(ip) && way < FRAME_WAYS; way++) {
		if (!set[way] || set[way] >> 32 == (u32)ip)
			return &set[way];
	}
	return NULL;
}

u32 frame_learner__entry(const struct frame_learner *learner, u64 ip)
{
	const volatile u64 *way = way_of(learner, ip);

	return way ? *way : 0;
}

/* Two sizes one word apart come from aligning the stack. Any others mean that it has no size. */
static u32 combine(u32 old, u32 learned)
{
	u32 was = old & FRAME_STEP, is = learned & FRAME_STEP,
	    flags = (old | learned) & ~FRAME_STEP;

	if (!was || !is || was == is)
		return old | learned;
	if (is == was + 1 || (was == is + 1 && !(old & FRAME_ALIGNED)))
		return flags | FRAME_ALIGNED | MIN(was, is);
	return flags | FRAME_OPAQUE;
}

static void remember(struct frame_learner *learner, u64 ip, u32 learned)
{
	volatile u64 *way = way_of(learner, ip);
	u64 entry = way ? ip << 32 | combine(*way, learned) | FRAME_KNOWN : 0;

	/* Every CPU reads it, so it is written only to change it. */
	if (way && *way != entry) {
		*way = entry;
		learner->nr_changes++;
	}
}

static const char *function_at(const struct frame_learner *learner, u64 ip)
{
	struct ksym sym;

	return kallsyms__find(learner->kernel->layout, ip - 1, &sym) ? sym.name : "";
}

static bool prepare(struct frame_learner *learner)
{
	const struct kallsyms *syms = learner->kernel->layout;
	volatile struct frame_table *table = learner->table;

	if (!learner->ready) {
		learner->ready = true;
		orc_table__find(&learner->orc, syms);
		learner->entry_start = kallsyms__address(syms, "__entry_text_start");
		learner->entry_end = kallsyms__address(syms, "__entry_text_end");
		table->text_start = kallsyms__address(syms, "_stext");
		table->text_end = kallsyms__address(syms, "_etext");
		table->return_thunks[0] = kallsyms__address(syms, "srso_return_thunk");
		table->return_thunks[1] = kallsyms__address(syms, "srso_alias_return_thunk");
		table->modules_start = arch__modules_start(table->text_end);
		if (!learner->entry_start || !learner->entry_end || !table->text_start ||
		    !table->text_end)
			table->off = 1;
	}
	return !table->off;
}

/*
 * A module can be replaced by another at the same address. Entry code is followed by a frame that
 * the CPU aligned, or by another stack.
 */
static bool is_opaque(const struct frame_learner *learner, u64 ip)
{
	const char *function = function_at(learner, ip);

	return ip < learner->table->text_start || ip >= learner->table->text_end ||
	       (ip > learner->entry_start && ip <= learner->entry_end) || !*function ||
	       arch__kernel_frame(function) == KERNEL_FRAME_OPAQUE;
}

static void place(const struct frame_sample *sample, const u64 *ips, size_t nr,
		  struct placement *out)
{
	u32 end = MIN(sample->nr_words, MIN(sample->top, SAMPLE_WORDS) + 1), word = 0;

	for (out->nr = 0; out->nr < nr; out->nr++) {
		while (word < end && sample->words[word] != ips[out->nr])
			word++;
		if (word == end)
			break;
		out->earliest[out->nr] = word++;
	}
	for (size_t i = out->nr; i--;) {
		do
			end--;
		while (sample->words[end] != ips[i]);
		out->latest[i] = end;
	}
}

/* Stale copies of return addresses lie all over a stack. */
static bool is_certain(const struct placement *at, size_t i)
{
	return i < at->nr && at->earliest[i] == at->latest[i];
}

static bool has_size(const struct frame_learner *learner, u64 ip)
{
	return arch__kernel_frame(function_at(learner, ip)) == KERNEL_FRAME_FIXED;
}

/* Aligning the stack moves an address by one word. */
static bool is_possible(const struct frame_doubt *doubt, u32 distance)
{
	return doubt->distances[distance] || doubt->distances[distance + 1] ||
	       (distance && doubt->distances[distance - 1]);
}

/*
 * Makes frame @i certain if earlier samples rule out all of its places but one. Distances count
 * from word @from, where the address @before certainly lies.
 */
static void narrow(struct frame_learner *learner, const struct frame_sample *sample, u64 before,
		   u32 from, struct placement *at, size_t i)
{
	struct frame_doubt *doubt = &learner->doubts[frame_set(before) % NR_DOUBTS];
	struct frame_doubt left = { .ip = before };
	u64 ip = sample->words[at->latest[i]];
	u32 nr = 0, found = 0;

	for (u32 word = MAX(at->earliest[i], from + !!i); word <= at->latest[i]; word++) {
		if (sample->words[word] != ip ||
		    (doubt->ip == before && !is_possible(doubt, word - from)))
			continue;
		left.distances[word - from] = true;
		found = word;
		nr++;
	}
	*doubt = left;
	if (!nr)
		doubt->ip = 0;
	if (nr == 1)
		at->earliest[i] = at->latest[i] = found;
}

/* Whether the unwind table, from the address @ips[0] in that word, leads to a copy of @ips[1]. */
static bool leads_on(const struct frame_sample *sample, const u64 *ips, u32 word, u32 size)
{
	return size && word + size < sample->nr_words && sample->words[word] == ips[0] &&
	       sample->words[word + size] == ips[1];
}

/* Makes frames @i and @i + 1 certain if only one pair of their places is as far apart as it says.
 */
static void ask_unwind_table(const struct frame_learner *learner, const struct frame_sample *sample,
			     const u64 *ips, struct placement *at, size_t i)
{
	u32 size = orc_table__frame_words(&learner->orc, ips[i]), nr = 0, found = 0;

	for (u32 word = at->earliest[i]; word <= at->latest[i]; word++) {
		if (leads_on(sample, ips + i, word, size) && word + size <= at->latest[i + 1]) {
			found = word;
			nr++;
		}
	}
	if (nr != 1)
		return;
	at->earliest[i] = at->latest[i] = found;
	at->earliest[i + 1] = at->latest[i + 1] = found + size;
}

static u32 step_of(const struct frame_learner *learner, const struct frame_sample *sample,
		   const u64 *ips, const struct placement *at, size_t i)
{
	u32 step;

	if (i + 1 == at->nr)
		return FRAME_OPAQUE;
	if (!has_size(learner, ips[i]))
		return at->latest[i + 1] == sample->top ? FRAME_TO_TOP : FRAME_OPAQUE;
	if (!is_certain(at, i) || !is_certain(at, i + 1))
		return 0;
	step = at->earliest[i + 1] - at->earliest[i];
	if (may_be_code(learner->table, sample->words[at->earliest[i + 1] - 1]))
		step |= FRAME_SAVES_CODE;
	return step;
}

/* A tracepoint returns into tracing or locking code, and never to a function's start. */
static bool cannot_be_first(const struct frame_learner *learner, u64 addr)
{
	return may_be_code(learner->table, addr) &&
	       (lock_code__classify(&learner->kernel->lock_code, addr) == CODE_CALLER ||
		strcmp(function_at(learner, addr), function_at(learner, addr + 1)) != 0);
}

static void learn_first(struct frame_learner *learner, const struct frame_sample *sample, u32 word)
{
	volatile struct frame_table *table = learner->table;

	if (!table->first_word)
		table->first_word = word;
	if (word + 1 < table->first_word || word > table->first_word + 1) {
		pr_debug("the first frame lies at word %u, then at %u", table->first_word, word);
		table->off = 1;
	}
	remember(learner, sample->words[word], FRAME_FIRST);
	for (u32 below = word - MIN(word, 2); below < word; below++) {
		if (cannot_be_first(learner, sample->words[below]))
			remember(learner, sample->words[below], FRAME_NOT_FIRST);
	}
}

void frame_learner__learn(struct frame_learner *learner, const struct frame_sample *sample)
{
	size_t nr = MIN(sample->nr_frames, MAX_STACK_WORDS), plain = 0, caller;
	u64 dispatcher;
	const struct lock_code *code = &learner->kernel->lock_code;
	const u64 *ips = sample->frames;
	struct placement at;

	if (!prepare(learner))
		return;
	/* ctx lies in the dispatcher's frame, so the words begin with its return address. */
	while (nr && !starts_with(function_at(learner, *ips), "bpf_trace_run"))
		ips++, nr--;
	/* Without the stack's end, the true place of an address may be one that we do not see. */
	if (nr < 2 || (sample->top >= sample->nr_words && sample->nr_words >= SAMPLE_WORDS))
		return;
	dispatcher = *ips;
	ips++, nr--;

	caller = lock_code__find_caller(code, ips, nr);
	for (size_t i = 0; i < nr; i++) {
		u32 flags = 0;

		if (i < caller || lock_code__classify(code, ips[i]) >= CODE_TRACING)
			flags |= FRAME_INTERNAL;
		if (is_opaque(learner, ips[i]))
			flags |= FRAME_OPAQUE;
		remember(learner, ips[i], flags);
	}
	while (plain + 1 < nr && !is_opaque(learner, ips[plain]))
		plain++;
	place(sample, ips, plain + 1, &at);
	for (size_t i = 0; i + 1 < at.nr; i++) {
		if ((!is_certain(&at, i) || !is_certain(&at, i + 1)) && has_size(learner, ips[i]))
			ask_unwind_table(learner, sample, ips, &at, i);
	}
	if (at.nr && !is_certain(&at, 0))
		narrow(learner, sample, dispatcher, 0, &at, 0);
	for (size_t i = 1; i < at.nr; i++) {
		if (is_certain(&at, i - 1) && !is_certain(&at, i) && has_size(learner, ips[i - 1]))
			narrow(learner, sample, ips[i - 1], at.earliest[i - 1], &at, i);
	}
	for (size_t i = 0; i < plain && i < at.nr; i++)
		remember(learner, ips[i], step_of(learner, sample, ips, &at, i));
	if (is_certain(&at, 0))
		learn_first(learner, sample, at.earliest[0]);
}
