// SPDX-License-Identifier: GPL-2.0
#include "input/perfdata/header.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"

#include <errno.h>

#define MAGIC "PERFILE2"
#define MAGIC_SWAPPED "2ELIFREP"
#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define SECTION_SIZE 16
#define MAX_EVENT_TYPES 4096
#define MAX_EVENT_IDS (1024 * 1024)
#define MAX_NAMES_SHOWN 12

#define BUILD_ID_FIELD 24
#define BUILD_ID_USUAL 20
#define MISC_BUILD_ID_SIZE (1 << 15)

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_OSRELEASE = 4,
	FEATURE_EVENT_DESC = 12,
};

struct section {
	u64 offset, size;
};

static struct section read_section(struct cursor *c)
{
	struct section section;

	section.offset = cursor__u64(c);
	section.size = cursor__u64(c);
	return section;
}

static int damaged(const struct header *header, const char *part)
{
	return fail(EINVAL, "%s: this perf.data is damaged or cut short in its %s", header->label,
		    part);
}

bool header__has_magic(struct input *in)
{
	const char *magic = input__peek(in, strlen(MAGIC));

	return magic && (!memcmp(magic, MAGIC, strlen(MAGIC)) ||
			 !memcmp(magic, MAGIC_SWAPPED, strlen(MAGIC)));
}

int header__add_type(struct header *header, struct cursor attr, struct cursor ids)
{
	struct event_type *type;

	if (attr.overrun || cursor__left(&attr) < PERF_ATTR_SIZE_VER0)
		return damaged(header, "list of events");
	if (header->types.nr == MAX_EVENT_TYPES ||
	    map__size(&header->type_by_id) + cursor__left(&ids) / sizeof(u64) > MAX_EVENT_IDS)
		return fail(E2BIG, "%s: more than %d events, or %d event ids", header->label,
			    MAX_EVENT_TYPES, MAX_EVENT_IDS);
	/* A newer perf's attr only adds members, and an older one's lacks what would be zero. */
	type = xzalloc(1, sizeof(*type));
	memcpy(&type->attr, attr.at, MIN(cursor__left(&attr), sizeof(type->attr)));
	vec__push(&header->types, type);
	while (cursor__left(&ids) >= sizeof(u64)) {
		u64 id = cursor__u64(&ids);

		*(struct event_type **)map__get(&header->type_by_id, &id, sizeof(id),
						sizeof(type)) = type;
	}
	return 0;
}

struct event_type *header__type_of(const struct header *header, u64 id)
{
	struct event_type **type = map__find(&header->type_by_id, &id, sizeof(id));

	return type ? *type : NULL;
}

static const char *read_counted_string(struct cursor *c)
{
	struct cursor text = cursor__part(c, cursor__u32(c));

	return text.overrun ? NULL : intern_n((const char *)text.at, MIN(cursor__left(&text), 256));
}

static void read_event_names(struct header *header, struct cursor c)
{
	u32 nr = cursor__u32(&c), attr_size = cursor__u32(&c);

	for (u32 i = 0; i < nr && i < header->types.nr && !c.overrun; i++) {
		const char *name;
		u32 nr_ids;

		cursor__take(&c, attr_size, 1);
		nr_ids = cursor__u32(&c);
		name = read_counted_string(&c);
		cursor__take(&c, nr_ids, sizeof(u64));
		header->types.at[i]->name = name ?: header->types.at[i]->name;
	}
}

void header__add_build_id(struct header *header, u16 misc, struct cursor body)
{
	size_t size = BUILD_ID_USUAL;
	const char *file;
	const u8 *id;

	cursor__u32(&body);
	id = cursor__take(&body, BUILD_ID_FIELD, 1);
	file = cursor__string(&body);
	if (id && (misc & MISC_BUILD_ID_SIZE))
		size = MIN(id[BUILD_ID_USUAL], BUILD_ID_USUAL);
	if (id && (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
	    (starts_with(file, "[kernel.kallsyms]") || strstr(file, "vmlinux")))
		build_id__format(id, size, header->kernel.build_id);
}

static void read_build_ids(struct header *header, struct cursor c)
{
	while (cursor__left(&c)) {
		u16 misc, size;

		cursor__u32(&c);
		misc = cursor__u16(&c);
		size = cursor__u16(&c);
		header__add_build_id(header, misc,
				     cursor__part(&c, size - sizeof(struct perf_event_header)));
	}
}

int header__add_feature(struct header *header, u64 feature, struct cursor data)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		return header__add_tracing_data(header, data);
	case FEATURE_BUILD_ID:
		read_build_ids(header, data);
		break;
	case FEATURE_OSRELEASE:
		header->kernel.release = read_counted_string(&data);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(header, data);
		break;
	}
	return 0;
}

static void *load(const struct input *in, struct section section)
{
	if (section.size > MAX_METADATA_BYTES)
		return NULL;
	return input__load(in, section.offset, section.size);
}

static int read_types(struct header *header, const struct input *in, struct section section,
		      u64 entry_size)
{
	void *entries = entry_size > SECTION_SIZE ? load(in, section) : NULL;
	struct cursor c;
	int err = 0;

	if (!entries)
		return damaged(header, "list of events");
	c = cursor__over(entries, section.size);
	for (u64 id_bytes = 0; !err && cursor__left(&c);) {
		struct cursor attr = cursor__part(&c, entry_size - SECTION_SIZE);
		struct section id_section = read_section(&c);
		void *ids = id_bytes <= MAX_METADATA_BYTES ? load(in, id_section) : NULL;

		err = ids ? header__add_type(header, attr, cursor__over(ids, id_section.size)) :
			    damaged(header, "list of events");
		id_bytes += id_section.size;
		free(ids);
	}
	free(entries);
	return err;
}

/* They lie behind the data, so a file that was cut short lacks some or all. */
static int read_features(struct header *header, const struct input *in, u64 present)
{
	u64 offset = header->data_end;
	int err = 0;

	for (u64 feature = 0; !err && feature <= FEATURE_EVENT_DESC; feature++) {
		struct section *section;
		void *data;

		if (!(present & BIT(feature)))
			continue;
		section = input__load(in, offset, SECTION_SIZE);
		data = section ? load(in, *section) : NULL;
		if (data)
			err = header__add_feature(header, feature,
						  cursor__over(data, section->size));
		free(section);
		free(data);
		offset += SECTION_SIZE;
	}
	return err;
}

static int read_file_header(struct header *header, struct input *in)
{
	struct section types, data;
	u64 entry_size, features;
	const void *bytes;
	struct cursor c;
	int err = input__make_seekable(in);

	bytes = err ? NULL : input__peek(in, FILE_HEADER_SIZE);
	if (!bytes)
		return err ?: damaged(header, "header");
	c = cursor__over(bytes, FILE_HEADER_SIZE);
	cursor__take(&c, PIPE_HEADER_SIZE, 1);
	entry_size = cursor__u64(&c);
	types = read_section(&c);
	data = read_section(&c);
	read_section(&c);
	features = cursor__u64(&c);
	if (data.offset > in->size || data.size > ~0ULL / 2)
		return damaged(header, "header");
	err = read_types(header, in, types, entry_size);
	/* perf writes the size last: without one, it was killed. */
	if (!err && data.size) {
		header->data_end = data.offset + data.size;
		err = read_features(header, in, features);
	}
	input__seek(in, data.offset);
	return err;
}

int header__read(struct header *header, struct input *in)
{
	const u8 *start = input__peek(in, PIPE_HEADER_SIZE);
	u64 size;

	*header = (struct header){ .label = in->name, .data_end = ~0ULL };
	if (!start)
		return damaged(header, "header");
	if (memcmp(start, MAGIC, strlen(MAGIC)))
		return fail(EINVAL, "%s: this perf.data is from a machine of the other byte order",
			    in->name);
	memcpy(&size, start + strlen(MAGIC), sizeof(size));
	header->is_pipe = size == PIPE_HEADER_SIZE;
	if (!header->is_pipe)
		return read_file_header(header, in);
	input__read(in, NULL, PIPE_HEADER_SIZE);
	return 0;
}

void header__release(struct header *header)
{
	vec__for_each(type, &header->types)
		free(*type);
	vec__free(&header->types);
	map__clear(&header->type_by_id);
	vec__free(&header->kernel.modules);
}

const char *event_type__name(const struct event_type *type)
{
	static const char *const hardware[] = {
		"cycles",	"instructions",	       "cache-references",
		"cache-misses", "branch-instructions", "branch-misses",
		"bus-cycles"
	};
	static const char *const software[] = { "cpu-clock",	    "task-clock",
						"page-faults",	    "context-switches",
						"cpu-migrations",   "minor-faults",
						"major-faults",	    "alignment-faults",
						"emulation-faults", "dummy" };
	u32 config = type->attr.config;

	if (type->name)
		return type->name;
	if (type->attr.type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware))
		return hardware[config];
	if (type->attr.type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
		return software[config];
	if (type->attr.type == PERF_TYPE_TRACEPOINT)
		return internf("tracepoint %u", config);
	return internf("event %#llx of type %u", type->attr.config, type->attr.type);
}

/*
 * perf lock record puts begin first, and the kernel numbers the two in a row. Samples are checked.
 */
static void assume_formats(struct header *header)
{
	struct event_type **at = header->types.at;

	if (header->types.nr < 2 || at[0]->attr.type != PERF_TYPE_TRACEPOINT ||
	    at[1]->attr.type != PERF_TYPE_TRACEPOINT ||
	    (at[0]->attr.config != at[1]->attr.config + 1 &&
	     at[0]->attr.config + 1 != at[1]->attr.config))
		return;
	at[0]->format.kind = TP_BEGIN;
	at[1]->format.kind = TP_END;
}

int header__require_lock_events(struct header *header)
{
	const u32 waits = BIT(TP_BEGIN) | BIT(TP_END);
	const u32 lockdep =
		BIT(TP_ACQUIRE) | BIT(TP_CONTENDED) | BIT(TP_ACQUIRED) | BIT(TP_RELEASE);
	struct text_buffer names;
	u32 kinds = 0;
	int err;

	if (!header->has_formats)
		assume_formats(header);
	vec__for_each(type, &header->types) {
		u64 needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;

		if ((*type)->format.kind && ((*type)->attr.sample_type & needed) != needed)
			return fail(EINVAL,
				    "%s: its lock events have no thread, time or raw data.\n"
				    "Make it with 'perf locks record'.",
				    header->label);
		kinds |= BIT((*type)->format.kind);
	}
	header->has_waits = (kinds & waits) == waits;
	header->has_lockdep = (kinds & lockdep) == lockdep;
	if (header->has_waits || header->has_lockdep)
		return 0;
	text__open(&names);
	for (size_t i = 0; i < header->types.nr && i < MAX_NAMES_SHOWN; i++)
		fprintf(names.file, "%s%s", i ? ", " : "", event_type__name(header->types.at[i]));
	if (!header->types.nr)
		fputs("no events", names.file);
	else if (header->types.nr > MAX_NAMES_SHOWN)
		fputs(" and more", names.file);
	err = fail(EINVAL,
		   "%s has no lock events: it holds %s.\n"
		   "'perf locks record' records lock:contention_begin and lock:contention_end.",
		   header->label, text__close(&names));
	free(names.data);
	return err;
}
