// SPDX-License-Identifier: GPL-2.0
#include "model/lock_type.h"
#include "base/intern.h"
#include "base/text.h"
#include "bpf_skel/common/lock_data.h"

#include <string.h>

const char *const source_names[NR_SOURCES] = {
	[SOURCE_KERNEL] = "kernel",
	[SOURCE_PTHREAD] = "pthread",
	[SOURCE_POSTGRES] = "postgres",
};

static const struct {
	const char *name;
	enum lock_source source;
	u32 kernel_flags;
} types[] = {
	{ "semaphore", SOURCE_KERNEL, 0 },
	{ "spinlock", SOURCE_KERNEL, LCB_F_SPIN },
	{ "rwlock:R", SOURCE_KERNEL, LCB_F_SPIN | LCB_F_READ },
	{ "rwlock:W", SOURCE_KERNEL, LCB_F_SPIN | LCB_F_WRITE },
	{ "rwsem:R", SOURCE_KERNEL, LCB_F_READ },
	{ "rwsem:W", SOURCE_KERNEL, LCB_F_WRITE },
	{ "rt-mutex", SOURCE_KERNEL, LCB_F_RT },
	{ "rwlock-rt:R", SOURCE_KERNEL, LCB_F_RT | LCB_F_READ },
	{ "rwlock-rt:W", SOURCE_KERNEL, LCB_F_RT | LCB_F_WRITE },
	{ "pcpu-sem:R", SOURCE_KERNEL, LCB_F_PERCPU | LCB_F_READ },
	{ "pcpu-sem:W", SOURCE_KERNEL, LCB_F_PERCPU | LCB_F_WRITE },
	{ "mutex", SOURCE_KERNEL, LCB_F_MUTEX },
	{ "mutex", SOURCE_PTHREAD, 0 },
	{ "rwlock:R", SOURCE_PTHREAD, 0 },
	{ "rwlock:W", SOURCE_PTHREAD, 0 },
	{ "futex", SOURCE_PTHREAD, 0 },
	{ "condvar", SOURCE_PTHREAD, 0 },
	{ "semaphore", SOURCE_PTHREAD, 0 },
	{ "barrier", SOURCE_PTHREAD, 0 },
	{ "join", SOURCE_PTHREAD, 0 },
	{ "lwlock:R", SOURCE_POSTGRES, 0 },
	{ "lwlock:W", SOURCE_POSTGRES, 0 },
	{ "heavyweight", SOURCE_POSTGRES, 0 },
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

const char *lock_type__of_kernel_flags(u32 flags)
{
	flags &= LCB_F_ALL;
	if (flags & LCB_F_MUTEX)
		flags &= ~LCB_F_SPIN;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (types[i].source == SOURCE_KERNEL && types[i].kernel_flags == flags)
			return intern(types[i].name);
	}
	return intern("unknown");
}

const char *lock_type__family(const char *type)
{
	return intern_n(type, strcspn(type, ":"));
}

bool lock_type__can_be_shared(const char *type)
{
	return type &&
	       (strchr(type, ':') || !strcmp(type, "lwlock") || !strcmp(type, "heavyweight"));
}

bool lock_type__matches(const char *type, const char *wanted)
{
	size_t len = strlen(wanted);

	return !strncmp(type, wanted, len) && (!type[len] || type[len] == ':');
}

const char *lock_type__parse(const char *word, u32 sources)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcmp(word, aliases[i][0]))
			word = aliases[i][1];
	}
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if ((sources & BIT(types[i].source)) && lock_type__matches(types[i].name, word))
			return intern(word);
	}
	return NULL;
}

char *lock_type__list(u32 sources)
{
	struct text_buffer buffer;
	FILE *out = text__open(&buffer);

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (sources & BIT(types[i].source))
			fprintf(out, "%s%s", ftell(out) ? ", " : "", types[i].name);
	}
	return text__close(&buffer);
}
