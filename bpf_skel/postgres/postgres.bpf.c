// SPDX-License-Identifier: GPL-2.0
/*
 * PostgreSQL's LWLocks and heavyweight locks. By default only code that is about to sleep is
 * probed. As in pthread_holds.bpf.h, no probe is on a function's return. Probes are set by file and
 * filtered by parent, since one in the postmaster's process would see no backend.
 *
 * Limits:
 * - No probe is given an LWLock's address. If the server no longer has it in a register, the wait
 *   is counted under its tranche alone.
 * - Without USDT probes, the place of the mode in the server's memory must be found first. Until
 *   then waits have the plain type lwlock, and the report says so if it is never found.
 */
#include "bpf_skel/common/sleeps.bpf.h"
#include "bpf_skel/postgres/postgres_data.h"
#include "bpf_skel/user/user.bpf.h"

/* This has libbpf's headers use the kernel's names for the registers, as arch.h does. */
#define __VMLINUX_H__
#include <bpf/usdt.bpf.h>

#define MAX_BACKENDS 0x3ffff
#define LWLOCK_PADDED_SIZE 128
#define LOCKTAG_TYPE_OFFSET 14
#define LOCALLOCK_MODE_OFFSET 16
/* Of PGPROC, the part in which its members for LWLock waits lie. */
#define PROC_FIRST_WORD 12
#define PROC_WORDS 24
#define BUFFER_DESCRIPTOR_BYTES 64
#define BUFFER_STATE_OFFSET 24
#define BUFFER_HAS_WAITERS (1ULL << 32)
#define SAMPLES_IN_A_BURST 8

#define HOLD_IS_TRY 1
#define HOLD_IS_WAITING 2

enum wait_class {
	FOR_LWLOCK,
	FOR_HEAVYWEIGHT,
};

enum occasion {
	AT_WAIT,
	AT_RELEASE,
	NR_OCCASIONS,
};

struct backend {
	/* The stream's ids of the locks that it last waited for. */
	__u64 lwlock, heavyweight;
	bool has_title;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct backend);
} backends SEC(".maps");

const volatile struct postgres_variables variables = {};
const volatile bool by_query = false;
/* See pg_probes__tries_in_sleep(). */
const volatile bool tries_in_sleep = false;
/* See struct pg_layout. */
const volatile __u32 wait_flags = 0;
/* Between two samples of statements on one CPU; 0 for no samples. */
const volatile __u64 sample_gap_ns = 0;

/* Of PGPROC's lwWaitMode, once it has been found. */
__u32 wait_mode_offset;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, NR_OCCASIONS);
	__type(key, __u32);
	__type(value, __u64);
} next_sample SEC(".maps");

/* What a sleeper waits for, by its semaphore or its latch: those are all that a waker names. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 32768);
	__type(key, __u64);
	__type(value, __u64);
} sleepers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u8);
} named_tranches SEC(".maps");

/* In place: to replace or delete an entry would take a lock that all CPUs share. */
__noinline int set_sleeper(__u64 sleeper, __u64 token)
{
	__u64 *entry = bpf_map_lookup_elem(&sleepers, &sleeper);

	if (entry)
		*entry = token;
	else if (token)
		bpf_map_update_elem(&sleepers, &sleeper, &token, BPF_ANY);
	return 0;
}

static __always_inline __u64 variable(__u64 offset)
{
	return read_word(untrusted(bpf_get_current_task_btf())->mm->start_code + offset);
}

static __always_inline __u32 wait_event(void)
{
	return read_int(variable(variables.my_wait_event_info));
}

static __always_inline struct postgres_text *new_text(enum postgres_text_kind kind, __u64 id,
						      __u64 addr, __u32 size)
{
	struct postgres_text *record = bpf_ringbuf_reserve(&records, sizeof(*record) + size, 0);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!record)
		return NULL;
	record->head = record_head(USER_TEXT, stream_id(task), id);
	record->space = first_space_of(task);
	record->kind = kind;
	if (bpf_probe_read_user_str(record->text, size, (void *)addr) < 0)
		record->text[0] = 0;
	return record;
}

static __always_inline bool send_text(enum postgres_text_kind kind, __u64 id, __u64 addr,
				      __u32 size)
{
	struct postgres_text *record = new_text(kind, id, addr, size);

	if (!record)
		return false;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* The statement as pg_stat_activity has it: debug_query_string is gone by an implicit commit. */
__noinline int sample_statement(__u32 occasion)
{
	__u64 *next = sample_gap_ns ? bpf_map_lookup_elem(&next_sample, &occasion) : NULL;
	__u64 now, status, burst_ns = SAMPLES_IN_A_BURST * sample_gap_ns;
	struct postgres_text *record;

	if (!next)
		return 0;
	now = bpf_ktime_get_ns();
	if (now < *next)
		return 0;
	*next = (now - *next > burst_ns ? now - burst_ns : *next) + sample_gap_ns;
	status = variable(variables.my_status);
	record = new_text(TEXT_SAMPLE, now, read_word(status + STATUS_QUERY), QUERY_BYTES);
	if (!record)
		return 0;
	record->started = (__s64)read_word(status + STATUS_STATEMENT_START);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

/*
 * The current thread's state, if it is a backend that we trace. Locks pass through all backends,
 * so for holders the filters by CPU and cgroup apply only to what is counted.
 */
static __always_inline struct backend *backend(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct backend *t;

	if (cfg.by_holder ? !passes_task_filter(task) : !is_target(task))
		return NULL;
	t = bpf_task_storage_get(&backends, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (t && cfg.by_thread && !t->has_title)
		t->has_title = send_text(TEXT_TITLE, 0, untrusted(task)->mm->arg_start, NAME_BYTES);
	return t;
}

/* What ends a list of processes: INT_MAX up to PostgreSQL 16, and -1 since. */
static __always_inline bool is_end(__u32 number)
{
	return (number << 1) == ~1U;
}

static __always_inline bool is_link(__u32 number)
{
	return number < MAX_BACKENDS || is_end(number);
}

__noinline int is_lwlock(__u64 addr, __u32 tranche)
{
	struct {
		__u16 tranche;
		__u32 state, head, tail;
	} lock;

	return addr % sizeof(__u32) == 0 &&
	       !bpf_probe_read_user(&lock, sizeof(lock), (void *)addr) && lock.tranche == tranche &&
	       lock.state && is_link(lock.head) && is_link(lock.tail) &&
	       is_end(lock.head) == is_end(lock.tail);
}

/*
 * The main array begins with the locks that have a tranche to themselves, each at that index. The
 * rest of it is runs of one tranche, so the next lock tells the two apart.
 */
__noinline __u64 individual_lwlock(__u32 tranche)
{
	__u64 addr = variable(variables.main_lwlock_array) + (__u64)tranche * LWLOCK_PADDED_SIZE;

	if (!is_lwlock(addr, tranche) || (read_int(addr + LWLOCK_PADDED_SIZE) & 0xffff) == tranche)
		return 0;
	return addr;
}

/*
 * No probe is given the lock, but mostly it is needed after the sleep, so it is in a register that
 * calls keep. Returns 0 unless exactly one address there holds a busy lock of that tranche.
 */
static __always_inline __u64 find_lwlock(struct pt_regs *regs, __u32 tranche)
{
	__u64 found = 0, doubt = 0;

#define CONSIDER(value)                                        \
	if ((value) != found && is_lwlock((value), tranche)) { \
		doubt |= found;                                \
		found = (value);                               \
	}
	FOR_EACH_SAVED(regs, CONSIDER)
	return doubt ? 0 : found;
}

/* The descriptor that @addr points into, if that buffer's lock has waiters; or 0. */
__noinline __u64 wanted_buffer(__u64 addr)
{
	__u64 first = variable(variables.buffer_descriptors);
	__u64 index = (addr - first) / BUFFER_DESCRIPTOR_BYTES;

	if (index >= (__u32)variable(variables.nr_buffers))
		return 0;
	addr = first + index * BUFFER_DESCRIPTOR_BYTES;
	return read_word(addr + BUFFER_STATE_OFFSET) & BUFFER_HAS_WAITERS ? addr : 0;
}

/* In the way of find_lwlock(). */
static __always_inline __u64 find_buffer(struct pt_regs *regs)
{
	__u64 found = 0, doubt = 0, buffer;

#define CONSIDER_BUFFER(value)           \
	buffer = wanted_buffer(value);   \
	if (buffer && buffer != found) { \
		doubt |= found;          \
		found = buffer;          \
	}
	FOR_EACH_SAVED(regs, CONSIDER_BUFFER)
	return doubt ? 0 : found;
}

/*
 * PGPROC's layout differs by version. It has two flags, lwWaiting (now 1) and lwWaitMode in one
 * word, then two links of the lock's queue, then two of a condition's, which are now 0. The flags
 * end their word up to version 18, and begin it since.
 */
__noinline int looks_like_wait_members(__u64 addr)
{
	__u32 words[5];

	return !bpf_probe_read_user(words, sizeof(words), (void *)addr) &&
	       ((wait_flags ? words[0] << 16 : words[0]) & 0xfcfffefe) == 0x10000 &&
	       is_link(words[1]) && is_link(words[2]) &&
	       (is_end(words[1]) || words[1] != words[2]) && !words[3] && !words[4];
}

__noinline int wait_mode(void)
{
	__u64 proc = variable(variables.my_proc);
	__u32 offset = wait_mode_offset, matches = 0;

	if (!offset && wait_flags && looks_like_wait_members(proc + wait_flags))
		offset = wait_flags + 1;
	for (__u32 word = PROC_FIRST_WORD;
	     !wait_flags && !wait_mode_offset && word < PROC_FIRST_WORD + PROC_WORDS; word++) {
		if (looks_like_wait_members(proc + word * sizeof(__u32))) {
			offset = word * sizeof(__u32) + 3;
			if (++matches > 1)
				return PG_EITHER;
		}
	}
	if (!offset)
		return PG_EITHER;
	if (!wait_mode_offset)
		wait_mode_offset = offset;
	/* Its third value, LW_WAIT_UNTIL_FREE, waits as an exclusive request does. */
	return (__u8)read_int(proc + offset) == PG_SHARED ? PG_SHARED : PG_EXCLUSIVE;
}

static __always_inline void begin_wait(struct pt_regs *regs, __u64 token, __u64 lock, __u8 type,
				       __u64 label)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_set *set = set_of(task->pid);
	struct wait_slot *slot;
	__u64 query, id;
	int way;

	slot = set ? claim_user_wait(set, task, token, lock, type, is_target(task), &way) : NULL;
	if (!slot)
		return;
	/* That is no address. */
	if (type == PG_HEAVYWEIGHT)
		slot->timed.lock = 0;
	slot->timed.key.label = label;
	slot->timed.key.stack = probe_stack_id(regs);
	query = by_query ? variable(variables.debug_query_string) : 0;
	if (query) {
		id = new_record_id();
		slot->timed.key.detail = id;
		send_text(TEXT_QUERY, id, query, QUERY_BYTES);
	}
	open_wait(set, bounded_way(way), task->pid);
	sample_statement(AT_WAIT);
}

__noinline int mark_waiting(__u64 lock, int waiting)
{
	struct open_hold *hold = find_hold(bpf_get_current_task_btf(), lock);

	if (hold && !hold->depth) {
		hold->unsure = (hold->unsure & HOLD_IS_TRY) | (waiting ? HOLD_IS_WAITING : 0);
		hold->begin = bpf_ktime_get_ns();
	}
	return 0;
}

/* @name is 0 where no USDT probe gives it. */
static __always_inline void begin_lwlock_wait(struct pt_regs *regs, struct backend *t, __u64 name,
					      __u32 type)
{
	__u32 event = wait_event(), tranche = event & 0xffff;
	__u64 named = first_space_of(bpf_get_current_task_btf()) << 32 | tranche, lock;
	__u8 yes = 1;

	if (event >> 24 != WAIT_CLASS_LWLOCK)
		return;
	if (name && !bpf_map_lookup_elem(&named_tranches, &named) &&
	    send_text(TEXT_TRANCHE, tranche, name, NAME_BYTES))
		bpf_map_update_elem(&named_tranches, &named, &yes, BPF_ANY);
	lock = individual_lwlock(tranche) ?: find_lwlock(regs, tranche);
	t->lwlock = lock ?: UNKNOWN_LOCK;
	if (cfg.times_holds)
		mark_waiting(lock, 1);
	begin_wait(regs, t->lwlock, lock, type, tranche);
}

/* Share-exclusive, which lets readers in but none of its own kind, counts as exclusive. */
static __always_inline void begin_buffer_wait(struct pt_regs *regs, struct backend *t)
{
	__u64 buffer = find_buffer(regs);

	t->lwlock = buffer ?: UNKNOWN_LOCK;
	begin_wait(regs, t->lwlock, buffer,
		   (__u16)wait_event() == BUFFER_SHARED ? PG_SHARED : PG_EXCLUSIVE, BUFFER_TRANCHE);
	if (cfg.by_holder)
		set_sleeper(call_arg(regs, 0), t->lwlock);
}

static __always_inline void begin_lock_wait(struct pt_regs *regs, struct backend *t, __u64 ids,
					    __u64 more_ids, __u8 tag_type, __u8 mode)
{
	__u64 label = tag_type << 8 | mode;
	__u64 tag = (ids * GOLDEN_RATIO + more_ids) * GOLDEN_RATIO + tag_type;

	t->heavyweight = tag << 1 | 1ULL << 63;
	if (cfg.by_holder)
		set_sleeper(variable(variables.my_latch), t->heavyweight);
	if (cfg.by_lock)
		label |= more_ids << LABEL_FIELDS_SHIFT;
	begin_wait(regs, t->heavyweight, ids, PG_HEAVYWEIGHT, label);
}

/* It has no filter: the backend may have moved to another CPU or cgroup. */
__noinline int end_wait(__u32 class, int failed)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct backend *t = bpf_task_storage_get(&backends, task, NULL, 0);
	struct wait_set *set = set_of(task->pid);
	__u64 token;
	int way;

	if (!t || !set)
		return 0;
	token = class == FOR_HEAVYWEIGHT ? t->heavyweight : t->lwlock;
	if (cfg.by_holder && token && class == FOR_HEAVYWEIGHT)
		set_sleeper(variable(variables.my_latch), 0);
	way = find_wait(set, task->pid, token);
	if (way < 0)
		return 0;
	if (failed)
		set->slot[bounded_way(way)].outcome = OUTCOME_FAILED;
	end_user_wait(task->pid, way, bpf_ktime_get_ns());
	if (cfg.times_holds && tracing)
		mark_waiting(token, 0);
	return 0;
}

static __always_inline __u64 argument(struct pt_regs *regs, int index)
{
	long value;

	bpf_usdt_arg(regs, index, &value);
	return value;
}

UPROBE("usdt", lwlock_wait_start)
{
	struct backend *t = backend();

	if (t)
		begin_lwlock_wait(regs, t, argument(regs, 0),
				  (__u32)argument(regs, 1) == PG_SHARED);
	return 0;
}

UPROBE("usdt", lwlock_wait_done)
{
	return end_wait(FOR_LWLOCK, 0);
}

UPROBE("usdt", lock_wait_start)
{
	struct backend *t = backend();

	if (t)
		begin_lock_wait(regs, t, argument(regs, 1) << 32 | (__u32)argument(regs, 0),
				argument(regs, 3) << 32 | (__u32)argument(regs, 2),
				argument(regs, 4), argument(regs, 5));
	return 0;
}

UPROBE("usdt", lock_wait_done)
{
	return end_wait(FOR_HEAVYWEIGHT, 0);
}

static __always_inline void acquire(struct pt_regs *regs, bool may_fail)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u8 type = (__u32)call_arg(regs, 1) == PG_SHARED;
	struct open_hold *hold = find_hold(task, call_arg(regs, 0));

	/*
	 * A backend can share a lock with itself; any other attempt on one that it holds must fail.
	 */
	if (hold && !hold->unsure &&
	    (may_fail || (type == PG_SHARED && hold->timed.key.type == PG_SHARED))) {
		hold->depth += type == PG_SHARED && hold->timed.key.type == PG_SHARED;
		return;
	}
	hold = new_hold(task, call_arg(regs, 0), type);
	if (!hold)
		return;
	hold->unsure = may_fail ? HOLD_IS_TRY : 0;
	hold->timed.key.space =
		cfg.by_thread ? first_space_of(task) : shared_space(first_space_of(task));
	hold->timed.key.label = read_int(call_arg(regs, 0)) & 0xffff;
	hold->timed.key.stack = probe_stack_id(regs);
	hold->begin = bpf_ktime_get_ns();
}

static __always_inline void wake(struct pt_regs *regs)
{
	__u64 sleeper = call_arg(regs, 0), *entry = bpf_map_lookup_elem(&sleepers, &sleeper);
	__u64 token = entry ? *entry : 0;
	struct fact_record fact;

	/* A signal handler sets the backend's own latch. */
	if (!token || sleeper == variable(variables.my_latch))
		return;
	set_sleeper(sleeper, 0);
	if (!begin_fact(&fact, token, FACT_RELEASED))
		return;
	send_release(&fact, token, probe_stack_id(regs));
	sample_statement(AT_RELEASE);
}

UPROBE("uprobe", on_call)
{
	__u64 entered = bpf_ktime_get_ns(), action = bpf_get_attach_cookie(regs),
	      first = call_arg(regs, 0);
	struct backend *t;

	if ((action == PG_BUFFER_SLEEP || action == PG_BUFFER_AWAKE) &&
	    !is_buffer_lock_event(wait_event()))
		return 0;
	if (action == PG_LWLOCK_AWAKE || action == PG_BUFFER_AWAKE)
		return end_wait(FOR_LWLOCK, 0);
	if (action == PG_LOCK_AWAKE)
		return end_wait(FOR_HEAVYWEIGHT, 0);
	/* After a deadlock or a cancel, an error jumps past the end of the wait. */
	if (action == PG_LOCK_GIVE_UP)
		return first == variable(variables.my_proc) ? end_wait(FOR_HEAVYWEIGHT, 1) : 0;
	if (action == PG_LOCK_SLEEP && tries_in_sleep && (__u8)call_arg(regs, 2))
		return 0;
	t = backend();
	if (!t)
		return 0;
	if (action == PG_LWLOCK_SLEEP)
		begin_lwlock_wait(regs, t, 0, wait_mode());
	else if (action == PG_BUFFER_SLEEP && variables.buffer_descriptors)
		begin_buffer_wait(regs, t);
	else if (action == PG_LOCK_SLEEP)
		begin_lock_wait(regs, t, read_word(first),
				read_word(first + sizeof(__u64)) & 0xffffffffffff,
				read_int(first + LOCKTAG_TYPE_OFFSET),
				read_int(first + LOCALLOCK_MODE_OFFSET));
	if (cfg.by_holder && (action == PG_SEMAPHORE_LOCK || action == PG_LWLOCK_SLEEP) &&
	    wait_event() >> 24 == WAIT_CLASS_LWLOCK)
		set_sleeper(first, t->lwlock);
	if (cfg.by_holder && action == PG_WAKE)
		wake(regs);
	if (!cfg.times_holds || action < PG_ACQUIRE || action > PG_RELEASE ||
	    !is_target(bpf_get_current_task_btf()))
		return 0;
	if (action == PG_RELEASE)
		end_user_hold(first, entered, PG_EITHER, read_int(first) & 0xffff);
	else
		acquire(regs, action == PG_TRY);
	count_probe(entered);
	return 0;
}

SCHED_PROBE(sched_waking, on_wakeup)
{
	struct task_struct *waiter = (void *)ctx[0];
	struct wait_slot *slot = sleep_of(waiter->pid);

	if (slot)
		note_wakeup(slot->lock, waiter, true);
	return 0;
}

/* PostgreSQL's locks do not name their owners in a place that all versions have. */
static __always_inline __u64 owner_for(const struct wait_slot *slot)
{
	return 0;
}

static __always_inline enum verdict judge_wait(struct wait_slot *slot, __u32 id,
					       const struct flush_args *args)
{
	return waiter_is_gone(slot, id) ? WAIT_IS_STALE : WAIT_GOES_ON;
}
