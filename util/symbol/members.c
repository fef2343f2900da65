// SPDX-License-Identifier: GPL-2.0
/*
 * Names a lock that has no symbol, by the structure that it lies in.
 *
 * BPF gives the lock's offset in an object, and either the object's type or its slab cache. The
 * kernel's BTF is followed down from there, member by member, to a lock that starts at that offset.
 * The name begins at the innermost structure that is large enough to say something:
 *
 *   ext4_inode_info.vfs_inode.i_rwsem    is shown as    inode.i_rwsem
 *
 * A cache does not record its type, so the candidates are the structures that fit its name and
 * size. Where two of them, or two members of a union, would give different names, there is none.
 */
#include "symbol/members.h"
#include "base/intern.h"
#include "base/text.h"

#include <bpf/btf.h>
#include <ctype.h>
#include <string.h>

/* Smaller ones, such as a wait queue, say less than the structure that holds them. */
#define LEAST_TELLING_SIZE 49
#define CACHE_LINE 64

static const char *const lock_types[] = {
	"spinlock",	 "raw_spinlock",	"qspinlock", "qrwlock",
	"mutex",	 "rw_semaphore",	"semaphore", "rt_mutex",
	"rt_mutex_base", "percpu_rw_semaphore", NULL
};

static const char *name_of(const struct btf *btf, u32 offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static const struct btf_type *resolved(const struct btf *btf, int id)
{
	return id > 0 && (id = btf__resolve_type(btf, id)) > 0 ? btf__type_by_id(btf, id) : NULL;
}

const struct btf_type *members__structure(const struct btf *btf, const char *name)
{
	return resolved(btf, btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT));
}

/* @path names the object of @type; empty if it is the outermost. */
static const char *lock_within(const struct btf *btf, const struct btf_type *type, u32 offset,
			       const char *path)
{
	const char *name = type ? name_of(btf, type->name_off) : "", *found = NULL;
	bool is_lock = function_is_listed(name, lock_types);

	if (type && btf_is_array(type)) {
		s64 size = btf__resolve_size(btf, btf_array(type)->type);

		if (size <= 0)
			return NULL;
		return lock_within(btf, resolved(btf, btf_array(type)->type), offset % size, path);
	}
	if (!type || !btf_is_composite(type))
		return NULL;
	if (is_lock && !offset)
		return *path ? path : NULL;
	if (!*path || (*name && !is_lock && type->size >= LEAST_TELLING_SIZE))
		path = name;
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		u32 into = offset - btf_member_bit_offset(type, i) / 8;
		const char *field = name_of(btf, member->name_off), *inner;

		if (into >= btf__resolve_size(btf, member->type))
			continue;
		inner = lock_within(btf, resolved(btf, member->type), into,
				    *field ? internf("%s.%s", path, field) : path);
		/* Two members of a union. */
		if (inner && found)
			return NULL;
		found = found ?: inner;
	}
	return found;
}

const char *members__lock_at(const struct btf *btf, const struct btf_type *structure, u32 offset)
{
	return lock_within(btf, structure, offset, "");
}

static const char *only_fit(const struct btf *btf, const char *stem, u32 object_size, u32 offset)
{
	const char *found = NULL;

	for (u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name;

		if (!btf_is_struct(type) || object_size - type->size >= CACHE_LINE ||
		    !starts_with(name_of(btf, type->name_off), stem))
			continue;
		name = lock_within(btf, type, offset, "");
		if (name && found && name != found)
			return NULL;
		found = found ?: name;
	}
	return found;
}

const char *members__lock_in_cache(struct btf *btf, const char *cache, u32 object_size, u32 offset)
{
	struct btf *module;
	const char *name;
	char stem[32] = "";

	/* "shmem_inode_cache" holds a shmem_inode_info, and "UNIX-STREAM" a unix_sock. */
	for (size_t i = 0; i + 1 < sizeof(stem) && isalnum((u8)cache[i]); i++)
		stem[i] = tolower((u8)cache[i]);
	if (!*stem || !strcmp(stem, "kmalloc"))
		return NULL;
	module = btf__parse_raw_split(internf("/sys/kernel/btf/%s", stem), btf);
	name = only_fit(module ?: btf, strcmp(stem, "filp") ? stem : "file", object_size, offset);
	btf__free(module);
	return name;
}

static bool has_member(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (u32 i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const char *field = name_of(btf, member->name_off);

		if (*field && !strcmp(field, name))
			return true;
		if (!*field && has_member(btf, resolved(btf, member->type), name))
			return true;
	}
	return false;
}

bool members__exists(const struct btf *btf, const char *name)
{
	const char *member = strchr(name, '.');

	return member && has_member(btf, members__structure(btf, intern_n(name, member - name)),
				    intern_n(member + 1, strcspn(member + 1, ".")));
}
