// SPDX-License-Identifier: GPL-2.0
#include "model/lock_type.h"
#include "base/intern.h"
#include "base/text.h"
#include "bpf_skel/common/lock_data.h"

#include <string.h>

const char *const source_names[NR_SOURCES] = {
	[SOURCE_KERNEL] = "kernel", [SOURCE_PTHREAD] = "pthread", [SOURCE_POSTGRES] = "postgres",
	[SOURCE_FILE] = "file",	    [SOURCE_MYSQL] = "mysql",
};

/* clang-format off */
const struct lock_kind_info lock_kinds[NR_LOCK_KINDS] = {
	[KIND_KERNEL_SEMAPHORE] = { "semaphore", SOURCE_KERNEL, 0, 0 },
	[KIND_KERNEL_SPINLOCK] = { "spinlock", SOURCE_KERNEL, 0, LCB_F_SPIN },
	[KIND_KERNEL_RWLOCK_READ] = { "rwlock:R", SOURCE_KERNEL, LOCK_SHARED, LCB_F_SPIN | LCB_F_READ },
	[KIND_KERNEL_RWLOCK_WRITE] = { "rwlock:W", SOURCE_KERNEL, LOCK_SHARED, LCB_F_SPIN | LCB_F_WRITE },
	[KIND_KERNEL_RWSEM_READ] = { "rwsem:R", SOURCE_KERNEL, LOCK_SHARED, LCB_F_READ },
	[KIND_KERNEL_RWSEM_WRITE] = { "rwsem:W", SOURCE_KERNEL, LOCK_SHARED, LCB_F_WRITE },
	[KIND_KERNEL_RT_MUTEX] = { "rt-mutex", SOURCE_KERNEL, 0, LCB_F_RT },
	[KIND_KERNEL_RT_RWLOCK_READ] = { "rwlock-rt:R", SOURCE_KERNEL, LOCK_SHARED, LCB_F_RT | LCB_F_READ },
	[KIND_KERNEL_RT_RWLOCK_WRITE] = { "rwlock-rt:W", SOURCE_KERNEL, LOCK_SHARED, LCB_F_RT | LCB_F_WRITE },
	[KIND_KERNEL_PERCPU_READ] = { "pcpu-sem:R", SOURCE_KERNEL, LOCK_SHARED, LCB_F_PERCPU | LCB_F_READ },
	[KIND_KERNEL_PERCPU_WRITE] = { "pcpu-sem:W", SOURCE_KERNEL, LOCK_SHARED, LCB_F_PERCPU | LCB_F_WRITE },
	[KIND_KERNEL_MUTEX] = { "mutex", SOURCE_KERNEL, 0, LCB_F_MUTEX },
	[KIND_KERNEL_FOLIO] = { "folio", SOURCE_KERNEL, 0, TYPE_FOLIO },
	[KIND_KERNEL_VMA] = { "vma", SOURCE_KERNEL, LOCK_SHARED, TYPE_VMA },
	[KIND_KERNEL_UNKNOWN] = { "unknown", SOURCE_KERNEL, LOCK_UNLISTED, 0 },

	[KIND_PTHREAD_MUTEX] = { "mutex", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_RWLOCK_READ] = { "rwlock:R", SOURCE_PTHREAD, LOCK_SHARED, 0 },
	[KIND_PTHREAD_RWLOCK_WRITE] = { "rwlock:W", SOURCE_PTHREAD, LOCK_SHARED, 0 },
	[KIND_PTHREAD_ONCE] = { "once", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_GIL] = { "gil", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_GVL] = { "gvl", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_MONITOR] = { "monitor", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_POOL] = { "pool", SOURCE_PTHREAD, LOCK_SHARED, 0 },
	[KIND_PTHREAD_LOOP] = { "loop", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_CLASS_INIT] = { "class_init", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_CALL] = { "call", SOURCE_PTHREAD, LOCK_UNLISTED, 0 },
	[KIND_PTHREAD_SPIN] = { "spin", SOURCE_PTHREAD, 0, 0 },
	[KIND_PTHREAD_FUTEX] = { "futex", SOURCE_PTHREAD, LOCK_MATERIAL, 0 },
	[KIND_PTHREAD_CONDVAR] = { "condvar", SOURCE_PTHREAD, LOCK_IDLE | LOCK_MATERIAL, 0 },
	[KIND_PTHREAD_SEMAPHORE] = { "semaphore", SOURCE_PTHREAD, LOCK_IDLE | LOCK_MATERIAL, 0 },
	[KIND_PTHREAD_BARRIER] = { "barrier", SOURCE_PTHREAD, LOCK_IDLE, 0 },
	[KIND_PTHREAD_JOIN] = { "join", SOURCE_PTHREAD, LOCK_IDLE, 0 },
	[KIND_PTHREAD_SAFEPOINT] = { "safepoint", SOURCE_PTHREAD, LOCK_IDLE, 0 },
	[KIND_PTHREAD_PINNED] = { "pinned", SOURCE_PTHREAD, LOCK_IDLE, 0 },

	[KIND_POSTGRES_LWLOCK_READ] = { "lwlock:R", SOURCE_POSTGRES, LOCK_SHARED, 0 },
	[KIND_POSTGRES_LWLOCK_WRITE] = { "lwlock:W", SOURCE_POSTGRES, LOCK_SHARED, 0 },
	[KIND_POSTGRES_LWLOCK] = { "lwlock", SOURCE_POSTGRES, LOCK_SHARED | LOCK_UNLISTED, 0 },
	[KIND_POSTGRES_HEAVYWEIGHT] = { "heavyweight", SOURCE_POSTGRES, LOCK_SHARED | LOCK_OF_TRANSACTION, 0 },

	[KIND_FILE_FLOCK] = { "flock", SOURCE_FILE, 0, 0 },
	[KIND_FILE_POSIX] = { "posix", SOURCE_FILE, 0, 0 },
	[KIND_FILE_OFD] = { "ofd", SOURCE_FILE, 0, 0 },
	[KIND_FILE_LEASE] = { "lease", SOURCE_FILE, 0, 0 },

	[KIND_MYSQL_ROW] = { "row", SOURCE_MYSQL, LOCK_SHARED | LOCK_OF_TRANSACTION, 0 },
	[KIND_MYSQL_METADATA] = { "metadata", SOURCE_MYSQL, LOCK_SHARED | LOCK_OF_TRANSACTION, 0 },
	[KIND_MYSQL_BACKUP] = { "backup", SOURCE_MYSQL, LOCK_SHARED | LOCK_OF_TRANSACTION, 0 },
};
/* clang-format on */

const char *const histogram_titles[NR_LOCK_KINDS] = {
	[KIND_POSTGRES_LWLOCK_READ] = "shared LWLock",
	[KIND_POSTGRES_LWLOCK_WRITE] = "exclusive LWLock",
};

/* Other spellings that perf takes. */
static const char *const aliases[][2] = {
	{ "mutex-spin", "mutex" },
	{ "mutex:spin", "mutex" },
	{ "rtmutex", "rt-mutex" },
	{ "percpu-rwsem", "pcpu-sem" },
};

int source__by_name(const char *name)
{
	for (int i = 0; i < NR_SOURCES; i++) {
		if (!strcmp(name, source_names[i]))
			return i;
	}
	return -1;
}

const char *lock_kind__type(enum lock_kind kind)
{
	return intern(lock_kinds[kind].name);
}

bool lock_kind__is_idle(enum lock_kind kind)
{
	return lock_kinds[kind].properties & LOCK_IDLE;
}

static bool is_listed(enum lock_kind kind, u32 sources)
{
	return (sources & BIT(lock_kinds[kind].source)) &&
	       !(lock_kinds[kind].properties & LOCK_UNLISTED);
}

const char *lock_type__of_kernel_flags(u32 flags)
{
	flags &= LCB_F_ALL;
	/* A mutex is one kind of lock, whether its waiter spins or sleeps. */
	if (flags & LCB_F_MUTEX)
		flags &= ~LCB_F_SPIN;
	for (enum lock_kind kind = 0; kind < NR_LOCK_KINDS; kind++) {
		if (is_listed(kind, BIT(SOURCE_KERNEL)) && lock_kinds[kind].kernel_flags == flags)
			return lock_kind__type(kind);
	}
	return lock_kind__type(KIND_KERNEL_UNKNOWN);
}

const char *lock_type__family(const char *type)
{
	return intern_n(type, strcspn(type, ":"));
}

bool lock_type__can_be_shared(const char *type)
{
	if (!type)
		return false;
	for (enum lock_kind kind = 0; kind < NR_LOCK_KINDS; kind++) {
		if (!strcmp(type, lock_kinds[kind].name))
			return lock_kinds[kind].properties & LOCK_SHARED;
	}
	/* Of a type that we lack, a mode is the only sign. */
	return strchr(type, ':');
}

bool lock_type__is_of_transaction(const char *type, enum lock_source source)
{
	for (enum lock_kind kind = 0; type && kind < NR_LOCK_KINDS; kind++) {
		const struct lock_kind_info *info = &lock_kinds[kind];

		if ((info->properties & LOCK_OF_TRANSACTION) && info->source == source &&
		    !strcmp(type, info->name))
			return true;
	}
	return false;
}

bool lock_type__only_spins(const char *type, enum lock_source source)
{
	for (enum lock_kind kind = 0; type && kind < NR_LOCK_KINDS; kind++) {
		if (lock_kinds[kind].source == source && !strcmp(type, lock_kinds[kind].name))
			return lock_kinds[kind].kernel_flags & LCB_F_SPIN;
	}
	return false;
}

bool lock_type__matches(const char *type, const char *wanted)
{
	size_t len = strlen(wanted);

	return !strncmp(type, wanted, len) && (!type[len] || type[len] == ':');
}

bool lock_type__is_idle(const char *wanted, u32 sources)
{
	bool found = false;

	for (enum lock_kind kind = 0; kind < NR_LOCK_KINDS; kind++) {
		if (!is_listed(kind, sources) || !lock_type__matches(lock_kinds[kind].name, wanted))
			continue;
		if (!lock_kind__is_idle(kind) || (lock_kinds[kind].properties & LOCK_MATERIAL))
			return false;
		found = true;
	}
	return found;
}

const char *lock_type__parse(const char *word, u32 sources)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcmp(word, aliases[i][0]))
			word = aliases[i][1];
	}
	for (enum lock_kind kind = 0; kind < NR_LOCK_KINDS; kind++) {
		if (is_listed(kind, sources) && lock_type__matches(lock_kinds[kind].name, word))
			return intern(word);
	}
	return NULL;
}

char *lock_type__list(u32 sources)
{
	struct text_buffer buffer;
	FILE *out = text__open(&buffer);

	for (enum lock_kind kind = 0; kind < NR_LOCK_KINDS; kind++) {
		if (is_listed(kind, sources))
			fprintf(out, "%s%s", ftell(out) ? ", " : "", lock_kinds[kind].name);
	}
	return text__close(&buffer);
}
