// SPDX-License-Identifier: GPL-2.0
/* pprof's profile.proto, gzipped, with the two values of Go's mutex profile. */
#include "base/text.h"
#include "output/output.h"

#include <string.h>
#include <zlib.h>

#define GZIP_WINDOW (15 + 16)

/* The numbers of the fields that we write. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	LOCATION_ID = 1,
	LOCATION_LINE = 4
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4
};

struct encoder {
	FILE *out;
	struct map strings, locations;
};

static void put_varint(FILE *out, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		fputc((value & 0x7f) | 0x80, out);
	fputc(value, out);
}

static void put_number(FILE *out, int field, u64 value)
{
	put_varint(out, field << 3);
	put_varint(out, value);
}

static void put_bytes(FILE *out, int field, const char *bytes, size_t size)
{
	put_varint(out, field << 3 | 2);
	put_varint(out, size);
	fwrite(bytes, 1, size, out);
}

static void put_message(FILE *out, int field, struct text_buffer *message)
{
	text__close(message);
	put_bytes(out, field, message->data, message->size);
	free(message->data);
}

/* Value types, labels and lines are all two numbers, in fields 1 and 2. */
static void put_pair(FILE *out, int field, u64 first, u64 second)
{
	struct text_buffer pair;

	put_number(text__open(&pair), 1, first);
	put_number(pair.file, 2, second);
	put_message(out, field, &pair);
}

static u64 string_id(struct encoder *e, const char *s, size_t len)
{
	u64 *id = map__find(&e->strings, s, len);

	if (!id) {
		char *plain;

		id = map__add(&e->strings, s, len, sizeof(*id));
		*id = map__size(&e->strings) - 1;
		plain = text__escape(map__key(id), "");
		put_bytes(e->out, PROFILE_STRING, plain, strlen(plain));
		free(plain);
	}
	return *id;
}

static u64 id_of(struct encoder *e, const char *s)
{
	return string_id(e, s, strlen(s));
}

static void put_names(struct encoder *e, FILE *out, int field, const char *first,
		      const char *second)
{
	u64 first_id = id_of(e, first);

	put_pair(out, field, first_id, id_of(e, second));
}

static u64 location_id(struct encoder *e, const struct frame *frame)
{
	u64 *id = map__get(&e->locations, frame, sizeof(*frame), sizeof(*id));
	const char *line = frame__line(frame), *colon = line ? strrchr(line, ':') : NULL;
	struct text_buffer message;

	if (*id)
		return *id;
	*id = map__size(&e->locations);
	put_number(text__open(&message), FUNCTION_ID, *id);
	put_number(message.file, FUNCTION_NAME, id_of(e, function_of(frame->name)));
	if (colon)
		put_number(message.file, FUNCTION_FILE, string_id(e, line, colon - line));
	put_message(e->out, PROFILE_FUNCTION, &message);
	put_number(text__open(&message), LOCATION_ID, *id);
	put_pair(message.file, LOCATION_LINE, *id, colon ? strtoull(colon + 1, NULL, 10) : 0);
	put_message(e->out, PROFILE_LOCATION, &message);
	return *id;
}

static void put_sample(struct encoder *e, const struct view *view, const struct row *row)
{
	const struct field_list labels = fields__labels(&view->profile);
	const struct stack *stack = row->key.stack;
	struct text_buffer sample;
	FILE *out = text__open(&sample);

	for (size_t i = 0; i < (stack__depth(stack) ?: 1); i++)
		put_number(out, SAMPLE_LOCATION,
			   location_id(e, stack ? &stack->frames[i] :
						  &(struct frame){ .name = UNKNOWN_NAME }));
	measures__for_each(measure, view->profile.measures) {
		put_number(out, SAMPLE_VALUE, row__timing(row, measure)->count);
		put_number(out, SAMPLE_VALUE, row__timing(row, measure)->total);
	}
	for (size_t i = 0; i < labels.nr; i++) {
		char *text = field__label(labels.at[i], row);

		if (*text && labels.at[i] != FIELD(key.stack))
			put_names(e, out, SAMPLE_LABEL,
				  labels.at[i] == FIELD(key.lock) ? "lock" : labels.at[i]->header,
				  text);
		free(text);
	}
	put_message(e->out, PROFILE_SAMPLE, &sample);
}

static void write_gzipped(const struct text_buffer *plain, FILE *out)
{
	z_stream zip = { .next_in = (Bytef *)plain->data, .avail_in = plain->size };
	Bytef chunk[16384];
	int status;

	if (deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	do {
		zip.next_out = chunk;
		zip.avail_out = sizeof(chunk);
		status = deflate(&zip, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - zip.avail_out, out);
	} while (status == Z_OK);
	deflateEnd(&zip);
}

static void pprof__write(const struct view *view, FILE *out)
{
	struct text_buffer profile;
	struct encoder e = { .out = text__open(&profile) };
	str_vec remarks = {};

	id_of(&e, "");
	measures__for_each(measure, view->profile.measures) {
		const struct measure_info *info = &measure_info[measure];

		put_names(&e, e.out, PROFILE_SAMPLE_TYPE, info->pprof_count, "count");
		put_names(&e, e.out, PROFILE_SAMPLE_TYPE, info->pprof_time, "nanoseconds");
	}
	put_names(&e, e.out, PROFILE_PERIOD_TYPE, "contentions", "count");
	put_number(e.out, PROFILE_PERIOD, 1);
	put_number(e.out, PROFILE_DEFAULT_TYPE, id_of(&e, "delay"));
	put_number(e.out, PROFILE_TIME, view->profile.start_time);
	put_number(e.out, PROFILE_DURATION, view->profile.duration);
	view__remarks(view, false, &remarks);
	vec__for_each(remark, &remarks)
		put_number(e.out, PROFILE_COMMENT, id_of(&e, *remark));
	for (size_t i = 0; i < view->nr_rows; i++)
		put_sample(&e, view, view->rows[i]);
	text__close(&profile);
	write_gzipped(&profile, out);
	free(profile.data);
	remarks__free(&remarks);
	map__clear(&e.strings);
	map__clear(&e.locations);
}

const struct output_ops pprof_output = {
	.name = "pprof",
	.write = pprof__write,
	.whole_run = true,
	.is_binary = true,
};
