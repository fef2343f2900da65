/* SPDX-License-Identifier: GPL-2.0 */
/* Numbers, times and lists, to and from text. The parsers print nothing. */
#ifndef PERF_LOCKS_BASE_UNITS_H
#define PERF_LOCKS_BASE_UNITS_H

#include "base/vec.h"

#include <time.h>

#define TIME_TEXT_SIZE 32
#define DATE_TEXT_SIZE 48
#define PERCENT_TEXT_SIZE 16
#define LIST_MAX_ITEMS 4096

/* The host's monotonic clock, which BPF programs read, whatever our time namespace. */
u64 now_ns(void);
/* What work costs. By now_ns(), it seems far dearer on a host where we wait for a CPU. */
u64 thread_cpu_ns(void);
/* Of all its threads; 0 if it has ended. */
u64 process_cpu_ns(u32 pid);
/* Such a time as CLOCK_MONOTONIC has it in our namespace. */
u64 to_own_clock(u64 ns);
/* What to add to such a time for the nanoseconds since 1970, as the clock is set now. */
u64 wall_clock_epoch(void);
/* So long from now, for a wait on CLOCK_MONOTONIC. */
struct timespec deadline_in(u64 ns);
/*
 * perf's form: the largest unit reached, which is always two characters wide. But minutes are given
 * as seconds, since "m" is misread as milliseconds.
 */
const char *format_time(char buf[TIME_TEXT_SIZE], u64 ns);
/* For use in a sentence: without the padding, and with "min". */
const char *format_time_bare(char buf[TIME_TEXT_SIZE], u64 ns);
/* klockstat's form, with one decimal. */
const char *format_time_short(char buf[TIME_TEXT_SIZE], u64 ns);
/* It is never rounded to all, or to nothing. */
const char *format_percent(char text[PERCENT_TEXT_SIZE], u64 part, u64 whole);
/* "2030-01-31 03:12:07.123 CET", in local time, from the nanoseconds since 1970. */
const char *format_date(char buf[DATE_TEXT_SIZE], u64 ns);

bool parse_number(const char *s, u64 least, u64 most, u64 *value);
bool parse_hex(const char *s, u64 *value);
/* A positive time such as "1.5" or "200ms"; @unit is the worth of a bare number. */
bool parse_time(const char *s, u64 unit, u64 *ns);
/* Appends the interned items of "a,b,c". False if one is empty or there are too many. */
bool parse_list(const char *s, str_vec *items);

#endif
