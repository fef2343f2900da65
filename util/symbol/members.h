/* SPDX-License-Identifier: GPL-2.0 */
/* Names a lock as a member of a kernel structure, by the kernel's BTF. Results are interned. */
#ifndef PERF_LOCKS_SYMBOL_MEMBERS_H
#define PERF_LOCKS_SYMBOL_MEMBERS_H

#include "base/types.h"

struct btf;
struct btf_type;

/* NULL if there is none. It searches all types, which takes a millisecond. */
const struct btf_type *members__structure(const struct btf *btf, const char *name);
/* "inode.i_rwsem" if a lock lies exactly at that offset; otherwise NULL. */
const char *members__lock_at(const struct btf *btf, const struct btf_type *structure, u32 offset);
/* The same in an object of a slab cache; NULL unless just one structure fits its name and size. */
const char *members__lock_in_cache(struct btf *btf, const char *cache, u32 object_size, u32 offset);
/* Whether "inode.i_rwsem" begins with a structure and one of its members. */
bool members__exists(const struct btf *btf, const char *name);

#endif
