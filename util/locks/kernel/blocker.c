// SPDX-License-Identifier: GPL-2.0
/*
 * The member has had these forms, and a kernel may have two of them:
 *
 *   struct mutex_waiter *blocked_on   with CONFIG_DEBUG_MUTEXES; it does not lead to the mutex
 *   struct mutex *blocker_mutex       with CONFIG_DETECT_HUNG_TASK_BLOCKER, at first
 *   unsigned long blocker             the same later, with the lock's type in the low bits
 *   struct mutex *blocked_on          in every build, since proxy execution
 *
 * CO-RE takes any pointer for any other, so it cannot tell the first from the last.
 */
#include "locks/kernel/blocker.h"

#include <bpf/btf.h>
#include <string.h>

static const struct btf_type *resolve(const struct btf *btf, u32 id)
{
	int plain = btf__resolve_type(btf, id);

	return btf__type_by_id(btf, MAX(plain, 0));
}

static bool is_blocker(const struct btf *btf, const struct btf_member *member)
{
	const char *name = btf__name_by_offset(btf, member->name_off);
	const struct btf_type *type = resolve(btf, member->type);

	if (!strcmp(name, "blocker"))
		return btf_is_int(type) && type->size == sizeof(u64);
	if (strcmp(name, "blocker_mutex") != 0 && strcmp(name, "blocked_on") != 0)
		return false;
	return btf_is_ptr(type) &&
	       !strcmp(btf__name_by_offset(btf, resolve(btf, type->type)->name_off), "mutex");
}

/* The last will do. Where there are two, that is the detector's, which a wake-up does not clear. */
static u32 find_in(const struct btf *btf, const struct btf_type *type, u32 base)
{
	u32 found = 0;

	for (u32 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		u32 offset = base + btf_member_bit_offset(type, i) / 8;

		/* A randomised layout puts most members in a struct with no name. */
		if (!member->name_off)
			found = find_in(btf, resolve(btf, member->type), offset) ?: found;
		else if (is_blocker(btf, member))
			found = offset;
	}
	return found;
}

u32 blocker__offset(const struct btf *btf)
{
	int task = btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT);

	return task > 0 ? find_in(btf, btf__type_by_id(btf, task), 0) : 0;
}
