/* SPDX-License-Identifier: GPL-2.0 */
/* One entry in the log of "watch". */
#ifndef PERF_LOCKS_MODEL_STALL_ENTRY_H
#define PERF_LOCKS_MODEL_STALL_ENTRY_H

#include "model/profile.h"

struct stall_entry {
	u64 id;		     /* of its stall, from 1 */
	struct profile *run; /* whose diagnosis has the stall's time */
	u64 repeats;	 /* if not 0, it counts later stalls like that one, and has the longest */
	bool follows_up; /* the stall has had an entry while it was ongoing */
	bool is_news;	 /* and so worth saving */
};

#endif
