/* SPDX-License-Identifier: GPL-2.0 */
/* -Y, -L and -S. A row must pass each list that is not empty, by any one of its items. */
#ifndef PERF_LOCKS_MODEL_FILTER_H
#define PERF_LOCKS_MODEL_FILTER_H

#include "model/profile.h"

struct filter {
	str_vec types;
	str_vec locks; /* names and addresses */
	str_vec functions;
	const char *caller; /* a prefix */
	u32 sources;	    /* 0 for all */
};

/* For a row of several locks: whether -L may mean only some of them. */
bool filter__would_split(const struct filter *filter, const struct row_key *key);
bool filter__passes(const struct filter *filter, const struct row_key *key);
/* Whether a row fails only for want of a function that may be in what was cut off its stack. */
bool filter__cannot_decide(const struct filter *filter, const struct row_key *key);
bool filter__passes_lock(const struct filter *filter, const struct row_key *key);
bool filter__passes_type(const struct filter *filter, const char *type);
/* Whether an item of -L is an address: "0x" and hex digits, or eight hex digits or more. */
bool filter__lock_address(const char *item, u64 *addr);
/* Whether it names locks inside kernel objects: "inode.i_rwsem", "&dentry", "mmap_lock". */
bool filter__is_member(const char *item);
/* Whether -L rejects every lock of this name, whatever its address. */
bool filter__rejects_name(const struct filter *filter, const struct row_key *key);
/* What a profile must be grouped by for this filter to be applied. */
u32 filter__dims(const struct filter *filter);
/* @before, which may be NULL, and then the lists as options. Interned; NULL if there is nothing. */
const char *filter__describe(const struct filter *filter, const char *before);
/* Appends the lists of @from. */
void filter__add(struct filter *filter, const struct filter *from);
void filter__release(struct filter *filter);

#endif
