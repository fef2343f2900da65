// SPDX-License-Identifier: GPL-2.0
/* The GNU C library. Its locks record their owner; the offsets are in pthread_data.h. */
#include "base/text.h"
#include "runtime/native/libc.h"

#include <string.h>

/* In a static program, libc's frames can be told only by name. */
static const char *const locking_code[] = {
	"lll_*",
	"L_lock_*",
	"L_unlock_*",
	"L_cond_lock_*",
	"L_robust_*",
	"L_timedlock_*",
	"futex_wait*",
	"futex_abstimed_*",
	"futex_wake",
	"futex_lock_pi*",
	"futex_unlock_pi",
	"pthread_create*",
	"pthread_exit",
	"pthread_rwlock_*",
	"pthread_spin_*",
	"pthread_cancel",
	"pthread_kill*",
	"pthread_tpp_*",
	"GI___*",
	"syscall",
	"syscall_cancel*",
	"internal_syscall_cancel",
	"libc_cleanup_*",
	"mtx_*",
	"cnd_*",
	"thrd_join",
	"call_once",
	"IO_*",
	"int_malloc",
	"int_free",
	"int_realloc",
	"int_memalign",
	"mid_memalign",
	"arena_get*",
	"tcache_*",
	"tz_convert",
	"mktime_internal",
	"ranged_convert",
	"strftime_internal",
	"buffered_vfprintf",
	STDIO_FUNCTIONS,
	MALLOC_FUNCTIONS,
	TIME_FUNCTIONS,
	NULL,
};

static const struct lock_function lock_functions[] = {
	{ "pthread_mutex_lock", ACTION_LOCK, HELD_MUTEX },
	{ "pthread_mutex_timedlock", ACTION_LOCK, HELD_MUTEX },
	{ "pthread_mutex_clocklock", ACTION_LOCK, HELD_MUTEX },
	{ "pthread_mutex_trylock", ACTION_TRYLOCK, HELD_MUTEX },
	{ "pthread_mutex_unlock", ACTION_UNLOCK, HELD_MUTEX },
	{ "pthread_cond_wait", ACTION_COND_WAIT, HELD_MUTEX },
	{ "pthread_cond_timedwait", ACTION_COND_WAIT, HELD_MUTEX },
	{ "pthread_cond_clockwait", ACTION_COND_WAIT, HELD_MUTEX },
	{ "pthread_rwlock_rdlock", ACTION_LOCK, HELD_READ },
	{ "pthread_rwlock_timedrdlock", ACTION_LOCK, HELD_READ },
	{ "pthread_rwlock_clockrdlock", ACTION_LOCK, HELD_READ },
	{ "pthread_rwlock_tryrdlock", ACTION_TRYLOCK, HELD_READ },
	{ "pthread_rwlock_wrlock", ACTION_LOCK, HELD_WRITE },
	{ "pthread_rwlock_timedwrlock", ACTION_LOCK, HELD_WRITE },
	{ "pthread_rwlock_clockwrlock", ACTION_LOCK, HELD_WRITE },
	{ "pthread_rwlock_trywrlock", ACTION_TRYLOCK, HELD_WRITE },
	{ "pthread_rwlock_unlock", ACTION_UNLOCK, HELD_WRITE },
	{ "pthread_mutex_init", ACTION_INIT, HELD_MUTEX },
	{ "pthread_mutex_destroy", ACTION_DESTROY, HELD_MUTEX },
	{ "pthread_rwlock_init", ACTION_INIT, HELD_WRITE },
	{ "pthread_rwlock_destroy", ACTION_DESTROY, HELD_WRITE },
	{},
};

/* Without its debug symbols, pthread_mutex_timedlock() is a jump to a nameless function. */
static const char *entry_point(struct binary *library, u64 addr)
{
	u64 start = binary__function_start(library, addr);
	size_t nr;
	const struct binary_symbol *symbols = binary__symbols(library, &nr);

	if (start && start == glibc__inner_wait(library))
		return "__lll_lock_wait_private";
	for (size_t i = 0; start && i < nr; i++) {
		if (symbols[i].is_function &&
		    function_is_listed(symbols[i].name, NAMES("pthread_*", "sem_*", "vfprintf*")) &&
		    binary__jumps_to(library, &symbols[i], start))
			return symbols[i].name;
	}
	return NULL;
}

/*
 * Before 2.25, rwlocks and condition variables slept on counters, and had a mutex inside. Any call
 * that they make to sleep is for that mutex, or for the one that a condition wait takes again.
 */
static enum primitive refine(enum primitive primitive, const struct user_frame *frame, bool is_top)
{
	bool is_old = starts_with(frame->file, "libpthread-2.") &&
		      strverscmp(frame->file, "libpthread-2.25") < 0;

	/* A static program tells no version, but today's functions never sleep in their own frame.
	 */
	if (!is_old && !(frame->has_own_libc && is_top))
		return primitive;
	switch (primitive) {
	case PRIMITIVE_READ_LOCK:
		return is_top ? PRIMITIVE_COUNTED_READ_LOCK : PRIMITIVE_FUTEX;
	case PRIMITIVE_WRITE_LOCK:
		return is_top ? PRIMITIVE_COUNTED_WRITE_LOCK : PRIMITIVE_FUTEX;
	case PRIMITIVE_CONDVAR:
		return is_top ? PRIMITIVE_COUNTED_CONDVAR : PRIMITIVE_MUTEX;
	default:
		return primitive;
	}
}

static enum primitive overrule(enum primitive primitive, const struct user_frame *const *frames,
			       size_t nr)
{
	for (size_t i = 1; primitive == PRIMITIVE_INNER_MUTEX && i < nr; i++) {
		const char *function = frames[i]->function ?: frames[i]->entry_point;

		if (function && function_is_listed(function, NAMES(STDIO_FUNCTIONS)))
			return PRIMITIVE_STREAM_LOCK;
	}
	return primitive;
}

static u64 lock_address(enum primitive primitive, u32 call_type, u64 futex)
{
	/* All but a rare few of an rwlock's waits are on its two futex words. */
	if ((primitive == PRIMITIVE_READ_LOCK || primitive == PRIMITIVE_WRITE_LOCK) &&
	    (call_type & CALL_SMALL))
		return (futex - RWLOCK_FUTEX_OFFSET) & ~7ULL;
	return futex;
}

/*
 * Two groups of waiters take turns, each with a futex word. Those follow the count of waiters,
 * which a wait begins by raising. It moved in 2.41, and in the older versions that took that fix.
 */
static u32 word_offset(struct binary *binary, const struct user_frame *frame, u64 addr)
{
	bool waits = frame->function &&
		     function_is_listed(frame->function,
					NAMES("pthread_cond_wait*", "pthread_cond_timedwait*",
					      "pthread_cond_clockwait*"));
	u64 words = (waits ? binary__first_counter(binary, addr) : 0) + sizeof(u32);

	return words < COND_SIZE && !(words % sizeof(u64)) ? words : 0;
}

#define LAST_JOIN_STATE 3

static u32 read_tid(const struct futex_wait *wait, u64 offset)
{
	return process__read_number(wait->tid, wait->lock + offset, sizeof(u32)) % MAX_PIDS;
}

static u32 owner(const struct futex_wait *wait)
{
	switch (wait->primitive) {
	case PRIMITIVE_MUTEX:
		return read_tid(wait, MUTEX_OWNER_OFFSET);
	case PRIMITIVE_READ_LOCK:
	case PRIMITIVE_WRITE_LOCK:
		return read_tid(wait, RWLOCK_WRITER_OFFSET);
	case PRIMITIVE_INNER_MUTEX:
	case PRIMITIVE_STREAM_LOCK:
		return glibc__stream_owner(wait);
	case PRIMITIVE_JOIN:
		/* Before 2.43, the word that a join waits on holds the other thread's id. */
		return wait->expected > LAST_JOIN_STATE ? wait->expected : 0;
	default:
		return 0;
	}
}

const struct runtime glibc_runtime = {
	.name = "glibc",
	.libc_files = NAMES("libc.so*", "libc-2.*", "libpthread*"),
	.other_files = NAMES("ld-linux*", "ld-2.*", VDSO_NAME),
	.waits_in[PRIMITIVE_MUTEX] = NAMES("pthread_mutex_*", "GI___pthread_mutex_*"),
	.waits_in[PRIMITIVE_READ_LOCK] =
		NAMES("pthread_rwlock_rdlock*", "pthread_rwlock_timedrdlock",
		      "pthread_rwlock_clockrdlock"),
	.waits_in[PRIMITIVE_WRITE_LOCK] =
		NAMES("pthread_rwlock_wrlock*", "pthread_rwlock_timedwrlock",
		      "pthread_rwlock_clockwrlock"),
	.waits_in[PRIMITIVE_ONCE] = NAMES("pthread_once*"),
	.waits_in[PRIMITIVE_INNER_MUTEX] = NAMES("lll_lock_wait_private"),
	.waits_in[PRIMITIVE_CONDVAR] = NAMES("pthread_cond_*", "condvar_*"),
	.waits_in[PRIMITIVE_SEMAPHORE] = NAMES("sem_wait", "sem_timedwait*", "sem_clockwait*",
					       "sem_post", "new_sem_*", "do_futex_wait"),
	.waits_in[PRIMITIVE_BARRIER] = NAMES("pthread_barrier_*"),
	.waits_in[PRIMITIVE_JOIN] =
		NAMES("pthread_join", "pthread_timedjoin_np", "pthread_clockjoin_*"),
	.locking_code = locking_code,
	.marker = "pthread_mutex_unlock",
	.lock_functions = lock_functions,
	.names_owner = true,
	.entry_point = entry_point,
	.refine = refine,
	.overrule = overrule,
	.lock_address = lock_address,
	.name_variable = glibc__name_variable,
	.name_allocated = glibc__name_allocated,
	.word_offset = word_offset,
	.owner = owner,
};
