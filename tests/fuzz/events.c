// SPDX-License-Identifier: GPL-2.0
/* The events of a recording, past the checksums that would stop every change to its file. */
#include "analysis/hangs.h"
#include "event/layout.h"
#include "input/events.h"
#include "output/blocked.h"
#include "output/output.h"
#include "output/stall_log.h"

#include "target.h"

#include <zstd.h>

static const struct view_opts as_why = { .is_why = true, .verbose = true, .dims = DIM_CALLER };
static FILE *nowhere;

static int print_report(const struct profile *profile, void *context __maybe_unused)
{
	struct view view;

	view__build(&view, profile, &as_why);
	why_output.write(&view, nowhere);
	json_output.write(&view, nowhere);
	view__release(&view);
	return 0;
}

static void print_stall(const struct stall_entry *entry, void *context __maybe_unused)
{
	struct view view;

	view__build(&view, entry->run, &as_why);
	stall_report__write_text(&(struct stall_report){ .entry = entry, .view = &view }, nowhere);
	view__release(&view);
}

static void print_hangs(struct event_replay *replay)
{
	struct hangs hangs = {};

	hangs__find_in(&hangs, &replay->snapshot, &replay->analysis, replay->traced_from);
	hangs__write_text(&hangs, true, nowhere);
	hangs__write_json(&hangs, nowhere);
	hangs__release(&hangs);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	size_t header = EVENTS_MAGIC_BYTES + 1, room = ZSTD_compressBound(size);
	u8 *file = xzalloc(header + room, 1);

	nowhere = nowhere ?: fopen("/dev/null", "w");
	memcpy(file, EVENTS_MAGIC, EVENTS_MAGIC_BYTES);
	file[EVENTS_MAGIC_BYTES] = EVENTS_VERSION;
	size = header + ZSTD_compress(file + header, room, data, size, -1);
	for (enum purpose purpose = FOR_FINDINGS; purpose < NR_PURPOSES; purpose++) {
		struct event_replay replay;
		struct input in;
		int err;

		input__open_fd(&in, file_of(file, size), "input");
		err = event_replay__open(&replay, &in, purpose, true);
		replay.analysis.stalls.repeats.log = print_stall;
		err = err   ?:
			      event_replay__run(
				      &replay, purpose == FOR_FINDINGS ? print_report : NULL, NULL);
		if (!err && purpose == FOR_HANGS)
			print_hangs(&replay);
		event_replay__close(&replay);
		input__close(&in);
	}
	free(file);
	return 0;
}
