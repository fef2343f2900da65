// SPDX-License-Identifier: GPL-2.0
#include "input/perfdata/sample.h"
#include "base/intern.h"

#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define SAMPLE_WEIGHT_STRUCT (1U << 24)
#define MAX_ERRNO 4095
#define LONGEST_LOCK_NAME 256

#define WORDS(bits) __builtin_popcountll(bits)

static u64 word_if(struct cursor *c, u64 present)
{
	return present ? cursor__u64(c) : 0;
}

static void skip_words(struct cursor *c, u64 count)
{
	cursor__take(c, count, sizeof(u64));
}

/* perf keeps the id at one place in the samples of all events. */
static struct event_type *type_of_sample(const struct header *header, struct cursor c)
{
	u64 fields = header->types.at[0]->attr.sample_type;

	if (header->types.nr == 1 || !(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return header->types.nr == 1 ? header->types.at[0] : NULL;
	if (!(fields & PERF_SAMPLE_IDENTIFIER))
		skip_words(&c, WORDS(fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					       PERF_SAMPLE_ADDR)));
	return header__type_of(header, cursor__u64(&c));
}

static void skip_counters(struct cursor *c, u64 format)
{
	u64 nr = format & PERF_FORMAT_GROUP ? cursor__u64(c) : 1;

	skip_words(c, WORDS(format &
			    (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
	cursor__take(c, nr, sizeof(u64) * (1 + WORDS(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static void skip_registers(struct cursor *c, u64 present, u64 mask)
{
	if (word_if(c, present))
		skip_words(c, WORDS(mask));
}

static u64 find_cgroup(struct cursor *c, const struct perf_event_attr *attr)
{
	u64 fields = attr->sample_type, nr;

	if (fields & PERF_SAMPLE_BRANCH_STACK) {
		nr = cursor__u64(c);
		word_if(c, attr->branch_sample_type & BRANCH_HW_INDEX);
		cursor__take(c, nr,
			     sizeof(u64) * (attr->branch_sample_type & BRANCH_COUNTERS ? 4 : 3));
	}
	skip_registers(c, fields & PERF_SAMPLE_REGS_USER, attr->sample_regs_user);
	nr = word_if(c, fields & PERF_SAMPLE_STACK_USER);
	cursor__take(c, nr, 1);
	word_if(c, nr);
	word_if(c, fields & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
	skip_words(c, WORDS(fields & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
	skip_registers(c, fields & PERF_SAMPLE_REGS_INTR, attr->sample_regs_intr);
	word_if(c, fields & PERF_SAMPLE_PHYS_ADDR);
	return cursor__u64(c);
}

bool sample__parse(struct sample *sample, const struct header *header, struct cursor c)
{
	u64 fields, nr;

	*sample = (struct sample){ .type = type_of_sample(header, c), .cpu = NO_CPU };
	if (!sample->type)
		return true;
	fields = sample->type->attr.sample_type;
	skip_words(&c, WORDS(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
	if (fields & PERF_SAMPLE_TID) {
		sample->pid = cursor__u32(&c);
		sample->tid = cursor__u32(&c);
	}
	sample->time = word_if(&c, fields & PERF_SAMPLE_TIME);
	skip_words(&c, WORDS(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	if (fields & PERF_SAMPLE_CPU) {
		sample->cpu = cursor__u32(&c);
		cursor__u32(&c);
	}
	if (!sample->type->format.kind)
		return !c.overrun;
	word_if(&c, fields & PERF_SAMPLE_PERIOD);
	if (fields & PERF_SAMPLE_READ)
		skip_counters(&c, sample->type->attr.read_format);
	nr = word_if(&c, fields & PERF_SAMPLE_CALLCHAIN);
	sample->callchain = cursor__part(&c, MIN(nr, 0x10000) * sizeof(u64));
	sample->raw = cursor__part(&c, cursor__u32(&c));
	if (fields & PERF_SAMPLE_CGROUP)
		sample->cgroup = find_cgroup(&c, &sample->type->attr);
	return !c.overrun;
}

static u64 word_from_end(struct cursor c, size_t nr)
{
	if (cursor__left(&c) < nr * sizeof(u64))
		return 0;
	c.at = c.end - nr * sizeof(u64);
	return cursor__u64(&c);
}

void sample__parse_trailer(struct sample *sample, const struct header *header, struct cursor c)
{
	const u64 after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	u64 fields;

	*sample = (struct sample){ .cpu = NO_CPU };
	if (!header->types.nr || !header->types.at[0]->attr.sample_id_all)
		return;
	fields = header->types.at[0]->attr.sample_type;
	if (fields & PERF_SAMPLE_IDENTIFIER)
		sample->type = header__type_of(header, word_from_end(c, 1));
	else if (fields & PERF_SAMPLE_ID)
		sample->type =
			header__type_of(header, word_from_end(c, 1 + WORDS(fields & after_id)));
	if (sample->type)
		fields = sample->type->attr.sample_type;
	if (fields & PERF_SAMPLE_TIME)
		sample->time = word_from_end(c, 1 + WORDS(fields & (PERF_SAMPLE_ID | after_id)));
}

bool sample__lock_fields(const struct sample *sample, u64 *lock, u32 *value)
{
	struct lock_format format = sample->type->format;
	struct cursor at_lock = sample->raw, at_value = sample->raw;
	bool assumed = !format.lock_size;

	/* The two fields come last, after 8 bytes that all events have, or 16 on PREEMPT_RT. */
	if (assumed) {
		if (cursor__left(&sample->raw) != 20 && cursor__left(&sample->raw) != 28)
			return false;
		format.lock_offset = 8;
		if (cursor__u64(&at_value) && cursor__left(&at_value) > 12 &&
		    !(cursor__u64(&at_value) >> 63))
			format.lock_offset = 16;
		format.lock_size = sizeof(u64);
		format.value_offset = format.lock_offset + sizeof(u64);
		at_value = sample->raw;
	}
	cursor__take(&at_lock, format.lock_offset, 1);
	cursor__take(&at_value, format.value_offset, 1);
	*lock = format.lock_size == sizeof(u64) ? cursor__u64(&at_lock) : cursor__u32(&at_lock);
	*value = format.value_offset ? cursor__u32(&at_value) : 0;
	if (assumed && !(*lock >> 63 &&
			 (format.kind == TP_BEGIN ? *value <= LCB_F_ALL : -*value <= MAX_ERRNO)))
		return false;
	return !at_lock.overrun && !at_value.overrun;
}

const char *sample__lock_name(const struct sample *sample)
{
	struct cursor field = sample->raw, text = sample->raw;
	u32 place;

	/* The field holds the string's size above its offset. */
	cursor__take(&field, sample->type->format.name_offset, 1);
	place = cursor__u32(&field);
	cursor__take(&text, place & 0xffff, 1);
	text = cursor__part(&text, place >> 16);
	if (!text.at || !cursor__left(&text) || !*text.at)
		return NULL;
	return intern_n((const char *)text.at, MIN(cursor__left(&text), LONGEST_LOCK_NAME));
}
