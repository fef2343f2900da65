/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the top of a sleeper's kernel stack tells: wait queues, folios and mappings.
 *
 * A sleeper keeps its entry of a queue in the frame that called the scheduler, and that entry names
 * its task. What it needs again when it wakes, such as its lock, is there too, in a frame or among
 * the saved registers. A stack is also full of stale words, so each is only a candidate until the
 * kernel's own structures point back at it.
 */
#ifndef PERF_LOCKS_BPF_SKEL_STACK_TOP_BPF_H
#define PERF_LOCKS_BPF_SKEL_STACK_TOP_BPF_H

#include "bpf_skel/kernel/kernel_locks.bpf.h"

#define SLEEPER_WORDS 128
#define MAPPING_FLAGS 3 /* set in a folio of no file */
#define VMA_HAS_WRITER 0x40000000

struct stack_top {
	__u64 task, sp, nr;
	__u64 words[SLEEPER_WORDS];
};

/* Only one program of an object uses it. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct stack_top);
} stack_tops SEC(".maps");

/* A wait queue is told by the function that wakes its entries. */
enum queue_kind {
	QUEUE_OF_FOLIO,
	QUEUE_OF_PERCPU_RWSEM,
	QUEUE_OTHER,
	NR_QUEUE_KINDS,
};

__u64 wake_functions[NR_QUEUE_KINDS]; /* the last that was met of each kind */

struct search {
	struct stack_top *top;
	__u64 wanted, found;
};

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline __u64 top_word(const struct stack_top *top, __u64 i)
{
	asm volatile("" : "+r"(i));
	return top->words[i % SLEEPER_WORDS];
}

static __always_inline bool may_be_object(__u64 word)
{
	return (__s64)word < 0 && !(word % sizeof(word));
}

static __always_inline struct stack_top *read_stack_top(struct task_struct *task, __u64 sp)
{
	__u64 size = address_of(user_regs(task)) - sp;
	struct stack_top *top;
	__u32 zero = 0;

	top = bpf_map_lookup_elem(&stack_tops, &zero);
	if (!top || size >= MAX_KERNEL_STACK)
		return NULL;
	asm volatile("" : "+r"(size));
	if (size > sizeof(top->words))
		size = sizeof(top->words);
	top->task = address_of(task);
	top->sp = sp;
	top->nr = size / sizeof(__u64);
	return bpf_probe_read_kernel(top->words, size, (void *)sp) ? NULL : top;
}

/* Whether both neighbours of a list's node point to it. */
static __always_inline bool is_linked(__u64 node)
{
	return word_at(word_at(node) + sizeof(__u64)) == node &&
	       word_at(word_at(node + sizeof(__u64))) == node;
}

/* The kernel names it for us, so no symbols have to be read first. */
__noinline int kind_of_queue(__u64 function)
{
	static const char format[] = "%ps", folio[] = "wake_page_function",
			  percpu[] = "percpu_rwsem_wake_function";
	char name[sizeof(percpu)] = {};
	int kind = QUEUE_OTHER;

	for (int i = 0; i < NR_QUEUE_KINDS; i++) {
		if (wake_functions[i] == function)
			return i;
	}
	if (bpf_snprintf(name, sizeof(name), format, &function, sizeof(function)) < 0)
		return QUEUE_OTHER;
	if (!bpf_strncmp(name, sizeof(folio) - 1, folio))
		kind = QUEUE_OF_FOLIO;
	else if (!bpf_strncmp(name, sizeof(percpu) - 1, percpu))
		kind = QUEUE_OF_PERCPU_RWSEM;
	wake_functions[kind] = function;
	return kind;
}

static long try_queue_entry(__u32 i, struct search *search)
{
	const struct stack_top *top = search->top;
	__u64 entry, node, function;

	if (top_word(top, i) != top->task)
		return 0;
	entry = top->sp + i * sizeof(__u64) -
		bpf_core_field_offset(struct wait_queue_entry, private);
	node = entry + bpf_core_field_offset(struct wait_queue_entry, entry);
	function = (__u64)BPF_CORE_READ((struct wait_queue_entry *)entry, func);
	/* One that has left its queue is linked to itself. */
	if (!function || word_at(node) == node || !is_linked(node) ||
	    (__u64)kind_of_queue(function) != search->wanted)
		return 0;
	search->found = entry;
	return 1;
}

/* The sleeper's struct wait_queue_entry in a queue of that kind, or 0. */
__noinline __u64 find_queue_entry(struct stack_top *top, __u32 kind)
{
	struct search search = { .top = top, .wanted = kind };

	if (top)
		bpf_loop(top->nr, try_queue_entry, &search, 0);
	return search.found;
}

/* A wait that has no tracepoint. */
struct silent_wait {
	__u64 lock;
	__u64 inode; /* of the file that the lock guards a part of, or 0 */
	__u32 type;  /* TYPE_FOLIO or TYPE_VMA */
	__u32 label; /* enum folio_wait */
};

static __always_inline bool find_folio_wait(struct silent_wait *wait, struct stack_top *top)
{
	__u64 entry = find_queue_entry(top, QUEUE_OF_FOLIO), flags;
	struct wait_page_queue *queue =
		(void *)(entry - bpf_core_field_offset(struct wait_page_queue, wait));
	struct address_space *mapping;
	struct folio *folio;
	__u32 bit;

	if (!entry)
		return false;
	wait->type = TYPE_FOLIO;
	folio = BPF_CORE_READ(queue, folio);
	wait->lock = (__u64)folio;
	bit = BPF_CORE_READ(queue, bit_nr);
	/* They come first, and their type has changed. */
	flags = word_at(wait->lock);
	if (bit != bpf_core_enum_value(enum pageflags, PG_locked))
		wait->label = FOLIO_IS_WRITTEN;
	else if ((flags >> bit & 1) &&
		 (flags >> bpf_core_enum_value(enum pageflags, PG_uptodate) & 1))
		wait->label = FOLIO_IS_HELD;
	else
		wait->label = FOLIO_IS_READ;
	mapping = BPF_CORE_READ(folio, mapping);
	wait->inode = (__u64)mapping & MAPPING_FLAGS ? 0 : (__u64)BPF_CORE_READ(mapping, host);
	return true;
}

/* Only who holds the mmap_lock for writing waits for a mapping, so a process has one place. */
static __always_inline bool awaits_vma(struct task_struct *task)
{
	struct mm_struct___vma_lock *mm = (void *)untrusted(task)->mm;

	return bpf_core_field_exists(mm->vma_writer_wait) && mm &&
	       (void *)mm->vma_writer_wait.task == task;
}

static long try_vma(__u32 i, struct search *search)
{
	struct vm_area_struct___lock *vma = (void *)top_word(search->top, i);

	if (!bpf_core_field_exists(vma->vm_refcnt) || !may_be_object((__u64)vma) ||
	    (__u64)BPF_CORE_READ(vma, vm_mm) != search->wanted ||
	    (__u32)BPF_CORE_READ(vma, vm_refcnt.refs.counter) / VMA_HAS_WRITER != 1)
		return 0;
	search->found = (__u64)vma;
	return 1;
}

/* After awaits_vma(). */
static __always_inline bool find_vma_wait(struct silent_wait *wait, struct stack_top *top)
{
	struct task_struct *task = (void *)top->task;
	struct search search = { .top = top, .wanted = (__u64)BPF_CORE_READ(task, mm) };
	struct vm_area_struct *vma;

	bpf_loop(top->nr, try_vma, &search, 0);
	wait->type = TYPE_VMA;
	wait->label = 0;
	wait->lock = search.found;
	vma = (void *)search.found;
	wait->inode = (__u64)BPF_CORE_READ(vma, vm_file, f_inode);
	return search.found;
}

#endif
