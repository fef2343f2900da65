/* SPDX-License-Identifier: GPL-2.0 */
/* One row for the many locks that a program takes in one place, such as those of a hash table. */
#ifndef PERF_LOCKS_MODEL_LOCK_GROUP_H
#define PERF_LOCKS_MODEL_LOCK_GROUP_H

#include "model/profile.h"

/* What the locks of a group have in common: they lie in one variable, or none has a name. */
struct row_key lock_group__key(const struct row_key *key);
/* Does nothing to a profile that is by address, or not by caller. */
void lock_groups__fold(struct profile *profile);

#endif
