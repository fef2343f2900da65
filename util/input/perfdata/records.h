/* SPDX-License-Identifier: GPL-2.0 */
/* The records of a perf.data, one at a time, with compressed ones unpacked. */
#ifndef PERF_LOCKS_INPUT_PERFDATA_RECORDS_H
#define PERF_LOCKS_INPUT_PERFDATA_RECORDS_H

#include "input/perfdata/header.h"

#include <zstd.h>

/* perf's own types, which follow the kernel's. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,
};

struct record {
	u32 type;
	u16 misc;
	u64 offset;	    /* in the file; for an unpacked record, that of the compressed one */
	struct cursor body; /* it lasts until the next record is read */
};

struct records {
	struct input *in;
	u64 end;
	u64 offset;
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	ZSTD_outBuffer unpacked;
	size_t taken;	/* of the unpacked bytes */
	bool has_marks; /* the writer says where its preamble or its rounds end */
	bool has_samples;
	bool in_round;	    /* samples have come since the last mark */
	const char *damage; /* why the records ended early */
};

/* False at the end. */
bool records__next(struct records *records, struct record *record);
void records__release(struct records *records);
/* The name of a record's type, or NULL. */
const char *record__type_name(u32 type);

#endif
