/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Exact stacks of user programs.
 *
 * Code built with plain -O2 has no frame pointers, and a copy of the stack for every wait would
 * cost too much. But waits come from few places. So a stack is walked here by one rule for each
 * return address, which util/capture/user/unwinder.c takes from .eh_frame. At an address with no
 * rule yet, a copy of the stack goes to the reader, who unwinds that and adds the rules.
 *
 * A rule belongs to a space (see user_data.h), so it never outlives the code that it describes.
 * A walk is either whole or given up for a copy: no stack is guessed.
 *
 * Limits:
 * - No rule leads past generated code other than a known virtual machine's, or past a frame whose
 *   base is in an unusual register. The stack is marked as cut.
 * - Of a new stack, the top 64 KiB are copied, or 16 KiB if at most 8 frames are kept. It is marked
 *   as cut, and later ones are whole.
 */
#ifndef PERF_LOCKS_BPF_SKEL_UNWIND_BPF_H
#define PERF_LOCKS_BPF_SKEL_UNWIND_BPF_H

#include "bpf_skel/vm/vm.bpf.h"

#define GO_STACK_GUARD_BYTES 4096
#define RULE_CACHE_BITS 10

const volatile bool looks_near = false;

struct walk {
	struct stack_buffer stack; /* the space, and then the addresses */
	__u64 space, code_start, code_size;
	struct user_registers first;
	__u64 ip, sp, bp, bp_at, link;
	__u64 revision; /* see struct unwinder_state */
	union {
		struct unwind_rule rule; /* of the latest frame */
		__u64 rule_word;
	};
	__u64 top_bases[TOP_WORDS]; /* of the first frames */
	__u32 nr, depth, least_depth, most_depth;
	__u32 site; /* where in the stack the first frame with RULE_SITE is, or 0 */
	bool stuck;
	struct vm_walk vm;
};

struct rule_cache {
	struct cached_rule {
		__u64 check, rule;
	} entries[1 << RULE_CACHE_BITS];
};

/* Where a walk keeps its state depends on what can interrupt it. */
enum walk_context {
	IN_SCHEDULER, /* nothing can, but nothing may be allocated */
	IN_SPIN,      /* the same, and no copy may be sent: the ring's lock could be the busy one */
	IN_PROGRAM,   /* the task holds no kernel lock, and may be preempted */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} cpu_walks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct walk);
} task_walks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct space_address);
	__type(value, struct unwind_rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rule_cache);
} rule_caches SEC(".maps");

/* It wakes the reader by way of an interrupt, and so never with a run queue locked. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} records SEC(".maps");

/* A bit for each process whose threads take part in waits, wherever the target is. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} followed SEC(".maps");

static __always_inline struct walk *this_walk(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpu_walks, &zero);
}

static __always_inline __u64 *followed_word(__u32 pid)
{
	__u32 index = pid / 64;

	return bpf_map_lookup_elem(&followed, &index);
}

static __always_inline bool follows_process(__u32 pid)
{
	__u64 *word = pid ? followed_word(pid) : NULL;

	return word && (*word >> (pid % 64) & 1);
}

static __always_inline bool is_followed(struct task_struct *task)
{
	return cfg.by_cause && follows_process(pid_of(task));
}

/* No other CPU or object gives the same. */
static __always_inline __u64 new_record_id(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_state *state = bpf_map_lookup_elem(&cpu_states, &cpu);
	__u64 nr = state ? __sync_add_and_fetch(&state->nr_records, 1) : 0;

	return nr ? (nr * MAX_CPUS + cpu) * MAX_UNWINDER_CLIENTS + cfg.unwinder_client : 0;
}

static __always_inline struct user_record record_head(enum record_kind kind, __u32 tid, __u64 id)
{
	return (struct user_record){ kind, cfg.unwinder_client, tid, id };
}

static __always_inline __u64 read_word(__u64 addr)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)addr);
	return word;
}

static __always_inline __u32 read_int(__u64 addr)
{
	__u32 value;

	bpf_probe_read_user(&value, sizeof(value), (void *)addr);
	return value;
}

/* The word for a frame in the code that a virtual machine has generated. */
__noinline __u64 generated_word(struct walk *w)
{
	const struct vm_layout *vm;
	struct unwind_rule *where;
	struct space_address key;
	struct vm_frame *frame;
	int offset;

	if (!w)
		return 0;
	vm = &w->vm.layout;
	frame = &w->vm.frame;
	if (vm_lists_frames(vm)) {
		*frame = (struct vm_frame){ .addr = GENERATED_CODE };
		return vm_word(vm, frame);
	}
	offset = vm_method_offset(vm, w->ip);
	if (offset) {
		vm_read_method(vm, read_word((w->bp_at ? read_word(w->bp_at) : w->bp) + offset),
			       frame);
		return vm_word(vm, frame);
	}
	*frame = (struct vm_frame){ w->ip, 0, WHERE_IS_CHECK, 0 };
	key = (struct space_address){ w->vm.space, vm_word(vm, frame) };
	where = bpf_map_lookup_elem(&rules, &key);
	frame->check = where ? read_int(w->ip + where->base_offset) : 0;
	frame->position = w->nr == 1 ? AT_INTERRUPTION : AT_RETURN;
	return vm_word(vm, frame);
}

/* The word for the next frame: its address, unless it is one of a virtual machine's. */
static __always_inline __u64 next_word(struct walk *w)
{
	if (w->vm.in_segment)
		return next_listed_word(&w->vm) ?: w->ip;
	return vm_has_generated(&w->vm.layout, w->ip) ? generated_word(w) : w->ip;
}

/* Adds a frame to the stack. Returns whether that is deep enough. */
__noinline int keep_word(struct walk *w, __u64 word, __u32 flags)
{
	__u64 nr;

	if (!w)
		return true;
	if ((flags & RULE_GLUE) && (w->depth || w->vm.has_frames))
		return false;
	w->vm.is_inside |= !!(flags & RULE_GLUE);
	nr = w->nr;
	asm volatile("" : "+r"(nr));
	if (nr >= MAX_STACK_WORDS || nr >= cfg.stack_words)
		return true;
	w->stack.ip[nr] = word;
	w->nr++;
	if (w->depth || !(flags & RULE_INTERNAL))
		w->depth++;
	else if ((flags & RULE_SITE) && !w->site && nr <= INTERNAL_FRAMES)
		w->site = nr;
	if (looks_near && (word & WORD_IS_MANAGED) && !(flags & RULE_TELLS))
		w->least_depth = POOL_FRAMES;
	else if ((flags & RULE_TELLS) && w->least_depth < POOL_FRAMES)
		w->least_depth = 0;
	w->vm.has_frames |= (word & WORD_IS_MANAGED) && !(flags & RULE_GLUE);
	return w->depth >= w->most_depth && w->depth >= w->least_depth;
}

/* As arch__unwind_step(). */
static __always_inline void step_out(struct walk *w, __u64 index)
{
	__u64 from, base, saved, link;
	__u32 flags = w->rule.flags;

	/* Few frames need the frame pointer, so it is read only then. */
	if ((flags & RULE_FROM_BP) && w->bp_at)
		w->bp = read_word(w->bp_at);
	from = flags & RULE_FROM_BP ? w->bp : w->sp;
	base = from + w->rule.base_offset;
	saved = (flags & (RULE_INDIRECT | RULE_SAVES_LOW) ? from : base) + w->rule.bp_offset;
	if (flags & RULE_SAVES_BP)
		w->bp_at = saved;
	w->sp = flags & RULE_INDIRECT ? read_word(base) : base;
	link = w->link;
	w->link = 0;
	if (flags & RULE_SIGNAL) {
		w->ip = read_word(base + sizeof(__u64)) + 1;
		w->link = read_word(base - sizeof(__u64));
	} else if (flags & RULE_JUMPS_BACK) {
		w->ip += w->rule.bp_offset;
	} else if (flags & RULE_RETURNS_BY_LINK) {
		w->ip = link;
	} else {
		w->ip = read_word(flags & RULE_RETURNS_BY_BP ? saved + sizeof(__u64) :
							       w->sp - sizeof(__u64));
	}
	w->ip &= cfg.code_mask;
	asm volatile("" : "+r"(index));
	if (index < TOP_WORDS)
		w->top_bases[index] = w->sp;
}

/*
 * Between two waits, a program pushes the rules out of the CPU's caches, and each lookup in a hash
 * map then misses several times. This misses once at most.
 *
 * An entry may be written while it is read. But its check is mixed with its rule, so a torn one
 * fits no key. Nor does any from before the reader last changed its mind about a rule.
 */
static __always_inline bool find_rule(struct walk *w, const struct space_address *key)
{
	__u64 hash = ((key->space + w->revision) * GOLDEN_RATIO ^ key->addr) * GOLDEN_RATIO, word;
	struct rule_cache *cache = bpf_map_lookup_elem(&rule_caches, &(__u32){ 0 });
	volatile struct cached_rule *entry;
	const __u64 *found;

	if (!cache)
		return false;
	entry = &cache->entries[hash >> (64 - RULE_CACHE_BITS)];
	word = entry->rule;
	if ((entry->check ^ word) != hash) {
		found = bpf_map_lookup_elem(&rules, key);
		if (!found)
			return false;
		entry->rule = word = *found;
		entry->check = hash ^ word;
	}
	w->rule_word = word;
	return true;
}

static long unwind_frame(__u32 i, struct walk **walk)
{
	struct walk *w = *walk;
	struct space_address key = { w->space, next_word(w) };
	const struct unwind_rule *rule = &w->rule;

	if (key.addr - w->code_start <= w->code_size)
		key.space = shared_space(w->space);
	else
		w->stack.ip[0] = w->space;
	/* Nothing that is unloaded changes what such a word stands for. */
	if (key.addr & WORD_IS_MANAGED)
		key.space = first_space(w->space);
	w->stuck = !find_rule(w, &key) || ((rule->flags & RULE_RUNS_SEGMENT) && !w->vm.is_known);
	if (w->stuck || keep_word(w, key.addr, rule->flags) || (rule->flags & RULE_LAST))
		return 1;
	if (rule->flags & RULE_STAYS)
		return 0;
	if ((rule->flags & RULE_RUNS_SEGMENT) && vm_lists_frames(&w->vm.layout)) {
		if (!w->vm.has_top)
			list_own_frames(&w->vm);
		w->vm.has_top = true;
		w->vm.in_segment = w->vm.frames.inner;
	}
	step_out(w, i);
	return !(w->ip | w->vm.in_segment);
}

struct copying {
	__u64 id, from;
};

static long copy_chunk(__u32 i, struct copying *copying)
{
	struct user_chunk *chunk = bpf_ringbuf_reserve(&records, sizeof(*chunk), 0);

	if (!chunk) {
		copying->id = 0;
		return 1;
	}
	chunk->head = record_head(USER_CHUNK, 0, copying->id);
	chunk->addr = copying->from + (__u64)i * CHUNK_BYTES;
	/* A page that was never touched cannot be read, and holds no frame. */
	if (bpf_probe_read_user(chunk->bytes, CHUNK_BYTES, (void *)chunk->addr))
		bpf_ringbuf_discard(chunk, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
	return 0;
}

/* A goroutine begins with the bounds of its stack, which lies in the heap. All ones for others. */
static __always_inline __u64 goroutine_stack_end(struct task_struct *task, __u64 sp)
{
	__u64 bounds[3]; /* the third is its guard, a little above the first */

	bpf_probe_read_user(bounds, sizeof(bounds), (void *)go_current(user_regs(task)));
	if (bounds[0] < bounds[2] && bounds[2] - bounds[0] < GO_STACK_GUARD_BYTES &&
	    bounds[0] <= sp && sp < bounds[1] && !((bounds[0] | bounds[1]) % CHUNK_BYTES))
		return bounds[1] - 1;
	return ~0ULL;
}

static __always_inline bool is_at_futex(const struct pt_regs *regs)
{
	return syscall_number(regs) == SYS_FUTEX || syscall_number(regs) == SYS_RESTART;
}

static __always_inline void copy_near_futex(struct copying *copying, __u64 futex)
{
	copying->from = (futex - NEAR_FUTEX_BYTES) & ~(CHUNK_BYTES - 1ULL);
	bpf_loop((futex + NEAR_FUTEX_BYTES - copying->from) / CHUNK_BYTES + 1, copy_chunk, copying,
		 0);
}

struct listing {
	struct vm_walk *walk;
	struct user_vm_frames *record;
};

static long list_frame(__u32 i, struct listing *listing)
{
	struct vm_walk *w = listing->walk;
	__u64 index = i;

	asm volatile("" : "+r"(index));
	if (!w->frames.inner || index >= MAX_VM_FRAMES)
		return 1;
	next_listed_word(w);
	listing->record->frames[index] = w->frame;
	listing->record->nr = index + 1;
	return 0;
}

/* The interpreter's frames are not on the stack that is copied. Returns the copy's id, or 0. */
__noinline __u64 begin_copy(struct vm_walk *w)
{
	__u64 id = new_record_id() | STACK_IS_USER;
	struct listing listing = { .walk = w };

	if (!w || !vm_lists_frames(&w->layout))
		return id;
	list_own_frames(w);
	listing.record = bpf_ringbuf_reserve(&records, sizeof(*listing.record), 0);
	if (!listing.record)
		return 0;
	listing.record->head = record_head(USER_VM_FRAMES, 0, id);
	listing.record->nr = 0;
	bpf_loop(2 * cfg.stack_words, list_frame, &listing, 0);
	bpf_ringbuf_submit(listing.record, BPF_RB_NO_WAKEUP);
	return id;
}

__noinline __u64 finish_copy(const struct walk *w, __u64 id)
{
	__u64 sp = w ? w->first.sp : 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct copying copying = { id, (sp - RED_ZONE_BYTES) & ~(CHUNK_BYTES - 1ULL) };
	/* A thread's stack ends below its thread pointer, and the main one where it began. */
	__u64 to_thread = thread_pointer(task) - copying.from,
	      to_main = untrusted(task)->mm->start_stack - copying.from;
	__u64 to_goroutine = goroutine_stack_end(task, sp) - copying.from,
	      to_end = to_thread < to_main ? to_thread : to_main;
	__u64 chunks = (to_goroutine < to_end ? to_goroutine : to_end) / CHUNK_BYTES + 1;
	__u64 most = cfg.max_stack > FEW_FRAMES ? MAX_CHUNKS : FEW_CHUNKS;
	const struct pt_regs *regs = user_regs(task);
	struct user_sample *sample;

	if (!w || !copying.id)
		return 0;
	bpf_loop(chunks < most ? chunks : most, copy_chunk, &copying, 0);
	if (copying.id && is_at_futex(regs))
		copy_near_futex(&copying, syscall_arg(regs, 0));
	sample = copying.id ? bpf_ringbuf_reserve(&records, sizeof(*sample), 0) : NULL;
	if (!sample)
		return 0;
	sample->head = record_head(USER_SAMPLE, tid_of(task), copying.id);
	sample->space = current_space();
	sample->regs = w->first;
	sample->unknown_ip = w->stuck ? w->ip : w->first.ip;
	sample->switches = task->nvcsw + task->nivcsw;
	sample->knows_vm = w->vm.is_known;
	sample->parent = pid_of(untrusted(task)->real_parent);
	copy_saved_regs(sample->saved, regs);
	for (int i = 0; i < 3; i++)
		sample->futex_args[i] = is_at_futex(regs) ? syscall_arg(regs, i) : 0;
	bpf_ringbuf_submit(sample, BPF_RB_FORCE_WAKEUP);
	return copying.id;
}

/*
 * After a walk. Returns the id that the reader will know the stack by, or 0.
 * Were one of the two steps to call the other, their frames would not fit on an older kernel's
 * stack.
 */
static __always_inline __u64 send_stack(struct walk *w)
{
	return finish_copy(w, begin_copy(&w->vm));
}

/* The reader adds that one rule, so a later walk gets a frame further. */
static __always_inline __u64 ask_for_rule(const struct walk *w, struct task_struct *task)
{
	struct unwinder_state *state = unwinder();
	struct wanted_rule *wanted;

	if (!state)
		return 0;
	wanted = &state->wanted[(w->ip ^ w->space >> 32) % WANTED_RULES];
	if (!wanted->ip) {
		wanted->space = w->space;
		wanted->tid = tid_of(task);
		store_release(&wanted->ip, w->ip);
	}
	return 0;
}

static __always_inline __u64 rules_revision(void)
{
	struct unwinder_state *state = unwinder();

	return state ? state->revision * GOLDEN_RATIO : 0;
}

/* From the registers in w->first. False if there was no walk. */
__noinline int walk_frames(struct walk *w)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walk *walk = w;

	if (!cfg.unwinder_client || !w)
		return 0;
	note_code_size(first_space_of(task), untrusted(task)->mm->exec_vm);
	w->space = current_space();
	w->code_start = untrusted(task)->mm->start_code;
	w->code_size = untrusted(task)->mm->end_code - w->code_start;
	w->stack.ip[0] = shared_space(w->space);
	w->ip = w->first.ip;
	w->sp = w->first.sp;
	w->bp = w->first.bp;
	w->link = w->first.link;
	w->bp_at = w->depth = w->site = 0;
	w->least_depth = looks_near ? NEAR_FRAMES : 0;
	w->most_depth = sheds_stacks() ? cfg.least_stack : cfg.max_stack;
	w->nr = 1;
	w->revision = rules_revision();
	begin_vm_walk(&w->vm);
	bpf_loop(cfg.stack_words * (w->vm.is_known ? STEPS_FOR_A_WORD : 1) - 1, unwind_frame, &walk,
		 0);
	return true;
}

/* Inline, since 6.1 lets no global function put its argument's memory into a map. */
static __always_inline __u64 walk_user_stack(struct walk *w, bool may_copy)
{
	if (!walk_frames(w))
		return 0;
	if (!w->stuck)
		return store_tagged_stack(&w->stack, w->nr, STACK_IS_USER);
	return may_copy ? send_stack(w) : ask_for_rule(w, bpf_get_current_task_btf());
}

static __always_inline struct walk *task_walk(void)
{
	return bpf_task_storage_get(&task_walks, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* The stack of the current task, as it entered the kernel; 0 for one that runs no program. */
static __always_inline __u64 user_stack_id(const enum walk_context context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = user_regs(task);
	struct walk *w;

	if (!cfg.unwinder_client || !untrusted(task)->mm || !regs_ip(regs) ||
	    (task->flags & PF_KTHREAD))
		return 0;
	w = context == IN_PROGRAM ? task_walk() : this_walk();
	if (!w)
		return 0;
	w->first = registers_in_kernel(regs);
	return walk_user_stack(w, context != IN_SPIN);
}

/* The same at a uprobe, whose instruction has not run yet. */
static __always_inline __u64 probe_stack_id(struct pt_regs *regs)
{
	struct walk *w = task_walk();

	if (!w)
		return 0;
	w->first = registers_at(regs, false);
	return walk_user_stack(w, true);
}

#endif
