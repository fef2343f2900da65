// SPDX-License-Identifier: GPL-2.0
/* The copy of tracefs's event formats that a perf.data carries. */
#include "base/intern.h"
#include "base/msg.h"
#include "source/perfdata/header.h"

#include <errno.h>
#include <regex.h>
#include <traceevent/event-parse.h>

#define MAGIC "\027\010Dtracing"
#define LONGEST_FORMAT 2048

/*
 * libtraceevent trusts its input, so it gets only the plain lines that a lock event's format has.
 */
#define PLAIN_FORMAT                                                           \
	"^name: [a-z_]+\nID: [0-9]{1,5}\nformat:\n"                            \
	"(\tfield:(unsigned |signed )?(char|short|int|long|void \\*) [a-z_]+;" \
	"\toffset:[0-9]{1,3};\tsize:[1248];\tsigned:[01];\n\n?)+$"

static bool is_plain(const char *text)
{
	regex_t pattern;
	bool matches;

	if (regcomp(&pattern, PLAIN_FORMAT, REG_EXTENDED | REG_NOSUB))
		return false;
	matches = !regexec(&pattern, text, 0, NULL, 0);
	regfree(&pattern);
	return matches;
}

static bool parse_lock_format(char *text, struct lock_format *format)
{
	struct tep_format_field *lock = NULL, *value = NULL;
	char *print = strstr(text, "print fmt:"), *whole;
	struct tep_event *event = NULL;
	struct tep_handle *tep;
	bool usable;

	if (print)
		*print = '\0';
	if (!is_plain(text) || !(tep = tep_alloc()))
		return false;
	whole = xformat("%sprint fmt: \"\"\n", text);
	if (!tep_parse_format(tep, &event, whole, strlen(whole), "lock")) {
		lock = tep_find_field(event, "lock_addr");
		value = tep_find_field(event, format->kind == EVENT_BEGIN ? "flags" : "ret");
	}
	usable = lock && value && lock->size >= 4 && value->size == sizeof(u32);
	if (usable)
		*format = (struct lock_format){ format->kind, lock->offset, lock->size,
						value->offset };
	free(whole);
	tep_free(tep);
	return usable;
}

static int add_format(struct header *header, const char *system, struct cursor c)
{
	char text[LONGEST_FORMAT + 1] = "", name[64], number[8];
	struct lock_format format = {};
	const char *full_name;

	memcpy(text, c.at, MIN(cursor__left(&c), LONGEST_FORMAT));
	if (sscanf(text, "name: %63s ID: %7[0-9]", name, number) != 2)
		return 0;
	vec__for_each(type, &header->types) {
		if ((*type)->attr.type != PERF_TYPE_TRACEPOINT ||
		    (*type)->attr.config != strtoull(number, NULL, 10))
			continue;
		full_name = internf("%.63s:%s", system, name);
		if (!format.kind) {
			if (!strcmp(full_name, "lock:contention_begin"))
				format.kind = EVENT_BEGIN;
			else if (!strcmp(full_name, "lock:contention_end"))
				format.kind = EVENT_END;
			if (format.kind && !parse_lock_format(text, &format))
				return fail(EINVAL, "%s: the format of %s is not one that we know",
					    header->label, full_name);
		}
		(*type)->name = full_name;
		(*type)->format = format;
	}
	return 0;
}

static struct cursor next_file(struct cursor *c)
{
	return cursor__part(c, cursor__u64(c));
}

int header__add_tracing_data(struct header *header, struct cursor c)
{
	const void *magic = cursor__take(&c, strlen(MAGIC), 1);
	int err = 0;

	/* The version; the byte order, and the sizes of a long and of a page. */
	cursor__string(&c);
	cursor__take(&c, 6, 1);
	/* header_page and header_event, and then the formats of ftrace's own events. */
	for (int i = 0; i < 2; i++) {
		cursor__string(&c);
		next_file(&c);
	}
	for (u32 nr = cursor__u32(&c); nr && !c.overrun; nr--)
		next_file(&c);
	for (u32 systems = cursor__u32(&c); systems && !c.overrun; systems--) {
		const char *system = cursor__string(&c);

		for (u32 nr = cursor__u32(&c); nr && !c.overrun && !err; nr--)
			err = add_format(header, system, next_file(&c));
		if (err)
			return err;
	}
	if (c.overrun || !magic || memcmp(magic, MAGIC, strlen(MAGIC)))
		return fail(EINVAL, "%s: this perf.data is damaged in its event formats",
			    header->label);
	header->has_formats = true;
	return 0;
}
