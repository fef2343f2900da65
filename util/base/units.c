// SPDX-License-Identifier: GPL-2.0
#include "base/units.h"
#include "base/intern.h"
#include "base/proc.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define MINUTE_NS (60 * NSEC_PER_SEC)

static const struct {
	const char *name;
	u64 ns;
} units[] = {
	{ "h", 3600 * NSEC_PER_SEC },
	{ "min", MINUTE_NS },
	{ "m", MINUTE_NS },
	{ "s", NSEC_PER_SEC },
	{ "ms", NSEC_PER_MSEC },
	{ "us", NSEC_PER_USEC },
	{ "ns", 1 },
};

static u64 clock_offset; /* modulo 2^64: it may be negative */

static void read_clock_offset(void)
{
	FILE *in = fopen("/proc/self/timens_offsets", "re");
	struct stat own, childrens;
	long long seconds, ns;

	if (!in)
		return;
	/* The file is about the namespace of our children. Its first line is the monotonic clock's.
	 */
	if (!stat("/proc/self/ns/time", &own) &&
	    !stat("/proc/self/ns/time_for_children", &childrens) && same_file(&own, &childrens) &&
	    fscanf(in, "%*s %lld %lld", &seconds, &ns) == 2)
		clock_offset = (u64)seconds * NSEC_PER_SEC + ns;
	fclose(in);
}

struct timespec deadline_in(u64 ns)
{
	u64 time = to_own_clock(now_ns()) + ns;

	return (struct timespec){ time / NSEC_PER_SEC, time % NSEC_PER_SEC };
}

u64 wall_clock_epoch(void)
{
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	return wall.tv_sec * NSEC_PER_SEC + wall.tv_nsec - now_ns();
}

u64 to_own_clock(u64 ns)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_clock_offset);
	return ns + clock_offset;
}

u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec - to_own_clock(0);
}

static u64 read_clock(clockid_t clock)
{
	struct timespec time = {};

	clock_gettime(clock, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

u64 thread_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

u64 process_cpu_ns(u32 pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) ? 0 : read_clock(clock);
}

static const char *format(char *buf, u64 ns, int decimals, int unit_width, bool has_minutes)
{
	size_t i = 0;

	while ((ns < units[i].ns || (units[i].ns == MINUTE_NS && !has_minutes)) &&
	       i + 1 < ARRAY_SIZE(units))
		i++;
	snprintf(buf, TIME_TEXT_SIZE, "%.*f %-*s", units[i].ns > 1 ? decimals : 0,
		 (double)ns / units[i].ns, unit_width, units[i].name);
	return buf;
}

const char *format_time(char buf[TIME_TEXT_SIZE], u64 ns)
{
	return format(buf, ns, 2, 2, false);
}

const char *format_time_bare(char buf[TIME_TEXT_SIZE], u64 ns)
{
	return format(buf, ns, 2, 0, true);
}

const char *format_time_short(char buf[TIME_TEXT_SIZE], u64 ns)
{
	return format(buf, ns, 1, 0, false);
}

const char *format_percent(char text[PERCENT_TEXT_SIZE], u64 part, u64 whole)
{
	double percent = 100.0 * (double)MIN(part, whole) / (double)MAX(whole, 1);

	if (part && percent < 1)
		return "under 1%";
	snprintf(text, PERCENT_TEXT_SIZE, "%.0f%%", part < whole ? MIN(percent, 99) : percent);
	return text;
}

static bool parse_digits(const char *s, const char *digits, int base, u64 *value)
{
	if (!*s || s[strspn(s, digits)])
		return false;
	errno = 0;
	*value = strtoull(s, NULL, base);
	return !errno;
}

const char *format_date(char buf[DATE_TEXT_SIZE], u64 ns)
{
	time_t seconds = ns / NSEC_PER_SEC;
	char date[24] = "";
	struct tm tm = {};

	strftime(date, sizeof(date), "%F %T", localtime_r(&seconds, &tm));
	snprintf(buf, DATE_TEXT_SIZE, "%s.%03llu %.16s", date, ns % NSEC_PER_SEC / NSEC_PER_MSEC,
		 tm.tm_zone);
	return buf;
}

bool parse_number(const char *s, u64 least, u64 most, u64 *value)
{
	return parse_digits(s, "0123456789", 10, value) && *value >= least && *value <= most;
}

bool parse_hex(const char *s, u64 *value)
{
	return parse_digits(strncasecmp(s, "0x", 2) ? s : s + 2, "0123456789abcdefABCDEF", 16,
			    value);
}

bool parse_time(const char *s, u64 unit, u64 *ns)
{
	const char *suffix = s + strspn(s, "0123456789.");
	char *end;
	double value = strtod(s, &end);

	if (end != suffix || end == s)
		return false;
	if (*suffix) {
		unit = 0;
		for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
			if (!strcmp(suffix, units[i].name))
				unit = units[i].ns;
		}
	}
	value = value * unit + 0.5;
	if (value < 1 || value > 1e18)
		return false;
	*ns = value;
	return true;
}

bool parse_list(const char *s, str_vec *items)
{
	do {
		size_t len, span;

		s += strspn(s, " ");
		len = span = strcspn(s, ",");
		while (len && s[len - 1] == ' ')
			len--;
		if (!len || items->nr == LIST_MAX_ITEMS)
			return false;
		vec__push(items, intern_n(s, len));
		s += span;
	} while (*s++);
	return true;
}
