// SPDX-License-Identifier: GPL-2.0
/* The copy of tracefs's event formats that a perf.data carries. */
#include "base/intern.h"
#include "base/msg.h"
#include "input/perfdata/header.h"

#include <errno.h>
#include <regex.h>
#include <traceevent/event-parse.h>

#define MAGIC "\027\010Dtracing"
#define LONGEST_FORMAT 2048

/*
 * libtraceevent trusts its input, so it gets only the plain lines that a lock event's format has.
 */
#define PLAIN_FORMAT                                                                       \
	"^name: [a-z_]+\nID: [0-9]{1,5}\nformat:\n"                                        \
	"(\tfield:(unsigned |signed )?(char|short|int|long|void \\*|__data_loc char\\[]) " \
	"[a-z_]+;"                                                                         \
	"\toffset:[0-9]{1,3};\tsize:[1248];\tsigned:[01];\n\n?)+$"

static const struct {
	const char *name;
	const char *lock, *value, *lock_name; /* its fields */
} lock_events[NR_TRACEPOINTS] = {
	[TP_BEGIN] = { "lock:contention_begin", "lock_addr", "flags", NULL },
	[TP_END] = { "lock:contention_end", "lock_addr", "ret", NULL },
	[TP_ACQUIRE] = { "lock:lock_acquire", "lockdep_addr", "flags", "name" },
	[TP_CONTENDED] = { "lock:lock_contended", "lockdep_addr", NULL, "name" },
	[TP_ACQUIRED] = { "lock:lock_acquired", "lockdep_addr", NULL, "name" },
	[TP_RELEASE] = { "lock:lock_release", "lockdep_addr", NULL, "name" },
};

static enum tracepoint kind_of(const char *name)
{
	for (enum tracepoint kind = TP_BEGIN; kind < NR_TRACEPOINTS; kind++) {
		if (!strcmp(name, lock_events[kind].name))
			return kind;
	}
	return TP_OTHER;
}

/* False if the event should have a field of this name and 32 bits, and has none. */
static bool find_word(struct tep_event *event, const char *name, u32 *offset)
{
	const struct tep_format_field *field = name ? tep_find_field(event, name) : NULL;

	*offset = field ? field->offset : 0;
	return !name || (*offset && field->size == sizeof(u32));
}

static bool find_fields(struct tep_event *event, struct lock_format *format)
{
	const struct tep_format_field *lock = tep_find_field(event, lock_events[format->kind].lock);

	if (!lock || lock->size < 4)
		return false;
	format->lock_offset = lock->offset;
	format->lock_size = lock->size;
	return find_word(event, lock_events[format->kind].value, &format->value_offset) &&
	       find_word(event, lock_events[format->kind].lock_name, &format->name_offset);
}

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
	char *print = strstr(text, "print fmt:"), *whole;
	struct tep_event *event = NULL;
	struct tep_handle *tep;
	bool usable;

	if (print)
		*print = '\0';
	if (!is_plain(text) || !(tep = tep_alloc()))
		return false;
	whole = xformat("%sprint fmt: \"\"\n", text);
	usable = !tep_parse_format(tep, &event, whole, strlen(whole), "lock") &&
		 find_fields(event, format);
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
			format.kind = kind_of(full_name);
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
		return fail(EINVAL,
			    "%s: this perf.data is damaged or cut short in its event formats",
			    header->label);
	header->has_formats = true;
	return 0;
}
