// SPDX-License-Identifier: GPL-2.0
#include "input/perfdata/records.h"

#define UNPACKED_SIZE (256 * 1024)
#define HEAD sizeof(struct perf_event_header)

static struct perf_event_header head_at(const void *bytes)
{
	struct perf_event_header head;

	memcpy(&head, bytes, sizeof(head));
	return head;
}

static bool stop(struct records *records, const char *damage)
{
	records->damage = damage;
	return false;
}

static void follow_rounds(struct records *records, u32 type)
{
	if (type == RECORD_FINISHED_ROUND || type == RECORD_FINISHED_INIT) {
		records->has_marks = true;
		records->in_round = false;
	} else if (type == PERF_RECORD_SAMPLE) {
		records->has_samples = true;
		records->in_round = true;
	}
}

/*
 * A pipe states no size, and a writer that dies has mostly written whole records. But perf ends
 * each round of samples with a mark, so one that lacks it was cut.
 */
static bool ends_early(const struct records *records)
{
	if (records->end != ~0ULL || input__buffered(records->in) ||
	    records->unpacked.pos > records->taken)
		return true;
	return records->has_marks ? records->in_round : !records->has_samples;
}

static bool accept(struct records *records, const u8 *bytes, struct record *record)
{
	struct perf_event_header head = head_at(bytes);

	if (head.size < HEAD)
		return stop(records, "has a record that is too short");
	follow_rounds(records, head.type);
	*record = (struct record){ head.type, head.misc, records->offset,
				   cursor__over(bytes + HEAD, head.size - HEAD) };
	return true;
}

/* All compressed records form one stream, and a record may lie across two of them. */
static bool next_unpacked(struct records *records, struct record *record)
{
	ZSTD_outBuffer *out = &records->unpacked;

	for (;;) {
		const u8 *bytes = (u8 *)out->dst + records->taken;
		size_t left = out->pos - records->taken;

		if (left >= HEAD && left >= head_at(bytes).size) {
			records->taken += head_at(bytes).size;
			return accept(records, bytes, record);
		}
		memmove(out->dst, bytes, left);
		out->pos = left;
		records->taken = 0;
		if (ZSTD_isError(ZSTD_decompressStream(records->zstd, out, &records->packed)))
			return stop(records, "has damaged compressed data");
		if (out->pos == left && records->packed.pos == records->packed.size) {
			records->packed.src = NULL;
			return false;
		}
	}
}

static bool next_in_file(struct records *records, struct record *record)
{
	struct input *in = records->in;
	const void *bytes;

	records->offset = in->offset;
	if (in->offset >= records->end)
		return false;
	bytes = input__peek(in, HEAD);
	bytes = bytes ? input__peek(in, head_at(bytes).size) : NULL;
	if (!bytes)
		return stop(records, ends_early(records) ? "is cut short" : NULL);
	if (head_at(bytes).size > records->end - in->offset)
		return stop(records, "has a record that is too long");
	input__read(in, NULL, head_at(bytes).size);
	return accept(records, bytes, record);
}

static void start_unpacking(struct records *records, struct record *record)
{
	struct cursor data = record->body;

	if (record->type == RECORD_COMPRESSED2)
		data = cursor__part(&record->body, cursor__u64(&record->body));
	/* It may yield nothing until the next one comes. */
	records->in_round = true;
	if (!records->zstd) {
		records->zstd = ZSTD_createDStream();
		records->unpacked = (ZSTD_outBuffer){ xzalloc(UNPACKED_SIZE, 1), UNPACKED_SIZE, 0 };
	}
	if (!records->zstd)
		out_of_memory();
	if (data.overrun)
		stop(records, "has damaged compressed data");
	else if (cursor__left(&data))
		records->packed = (ZSTD_inBuffer){ data.at, cursor__left(&data), 0 };
}

bool records__next(struct records *records, struct record *record)
{
	while (!records->damage) {
		if (records->packed.src) {
			if (!next_unpacked(records, record))
				continue;
			/* Only the kernel's records are compressed; ours would need the file. */
			return record->type < RECORD_ATTR ||
			       record->type == RECORD_FINISHED_ROUND ||
			       stop(records, "has damaged compressed data");
		}
		if (!next_in_file(records, record))
			return false;
		if (record->type != RECORD_COMPRESSED && record->type != RECORD_COMPRESSED2)
			return true;
		start_unpacking(records, record);
	}
	return false;
}

void records__release(struct records *records)
{
	ZSTD_freeDStream(records->zstd);
	free(records->unpacked.dst);
}

const char *record__type_name(u32 type)
{
	static const char *const names[] = {
		[1] = "MMAP",
		"LOST",
		"COMM",
		"EXIT",
		"THROTTLE",
		"UNTHROTTLE",
		"FORK",
		"READ",
		"SAMPLE",
		"MMAP2",
		"AUX",
		"ITRACE_START",
		"LOST_SAMPLES",
		"SWITCH",
		"SWITCH_CPU_WIDE",
		"NAMESPACES",
		"KSYMBOL",
		"BPF_EVENT",
		"CGROUP",
		"TEXT_POKE",
		[RECORD_ATTR] = "ATTR",
		"EVENT_TYPE",
		"TRACING_DATA",
		"BUILD_ID",
		"FINISHED_ROUND",
		"ID_INDEX",
		"AUXTRACE_INFO",
		"AUXTRACE",
		"AUXTRACE_ERROR",
		"THREAD_MAP",
		"CPU_MAP",
		"STAT_CONFIG",
		"STAT",
		"STAT_ROUND",
		"EVENT_UPDATE",
		"TIME_CONV",
		"FEATURE",
		"COMPRESSED",
		"FINISHED_INIT",
	};

	return type < ARRAY_SIZE(names) ? names[type] : NULL;
}
