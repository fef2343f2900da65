/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The waits for locks that yield or nap between their tries, which only samples have met.
 *
 * Limits:
 * - Such a lock makes no call when it is released, so its holder is unknown.
 * - Only why has samples. It finds the lock if that yields, sleeps or is named like a spinlock.
 */
#ifndef PERF_LOCKS_ANALYSIS_SPINS_H
#define PERF_LOCKS_ANALYSIS_SPINS_H

#include "model/finding.h"

/* Makes findings of the groups of that type, and removes them. */
void spins__take(struct diagnosis *diagnosis);

#endif
