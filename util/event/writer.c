// SPDX-License-Identifier: GPL-2.0
#include "event/writer.h"
#include "base/async_writer.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/sink.h"
#include "base/units.h"
#include "event/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

/* A block is sent on at this size, or at this age: that much is lost if we are killed. */
#define BLOCK_BYTES (256 << 10)
#define BLOCK_NS (250 * NSEC_PER_MSEC)
#define MAX_QUEUED_BYTES (32 << 20)
#define CLOSING_NS (10 * NSEC_PER_SEC)
#define COMPRESSION_LEVEL 1

/* The other thread's. */
struct output {
	int fd, err;
	ZSTD_CCtx *zstd;
};

struct event_writer {
	const char *path;
	struct sink
		*draft; /* until the trace has run, and its file has taken the old one's place */
	struct output *output;
	struct async_writer *thread;
	VEC(char) block;
	u64 last_time, last_block;
	struct map strings, stacks; /* the numbers of those that have been written, by address */
	int err;
};

/* Later blocks refer to earlier ones, so none may follow a failure. */
static int write_block(const struct write_job *job, void *context)
{
	struct output *output = context;
	size_t room = ZSTD_compressBound(job->size);
	struct write_job frame = { .data = xreallocarray(NULL, room, 1) };

	frame.size = ZSTD_compress2(output->zstd, frame.data, room, job->data, job->size);
	if (!output->err)
		output->err =
			ZSTD_isError(frame.size) ? -ENOMEM : write_job__write(&frame, output->fd);
	free(frame.data);
	return output->err;
}

static void note_failure(struct event_writer *w, int err)
{
	if (!err || w->err)
		return;
	w->err = err;
	pr_err("--record %s: %s. The recording ends here; what it has can be read.", w->path,
	       err == -ENOBUFS ? "writing has stalled" : strerror(-err));
}

static void send_block(struct event_writer *w)
{
	const struct write_job job = { NULL, w->block.at, w->block.nr };
	int err = 0;

	memset(&w->block, 0, sizeof(w->block));
	async_writer__send(w->thread, job, 0);
	async_writer__failures(w->thread, &err);
	note_failure(w, err);
}

static void put_number(struct event_writer *w, u64 number)
{
	for (; number >= 0x80; number >>= 7)
		vec__push(&w->block, (char)(number | 0x80));
	vec__push(&w->block, (char)number);
}

static void put_time(struct event_writer *w, u64 time)
{
	time = MIN(time, MAX_STORED_TIME);
	put_number(w,
		   time < w->last_time ? 2 * (w->last_time - time) - 1 : 2 * (time - w->last_time));
	w->last_time = time;
}

/* Returns whether the value is new, and so must follow. */
static bool put_reference(struct event_writer *w, struct map *known, const void *value)
{
	u64 *number = value ? map__get(known, &value, sizeof(value), sizeof(*number)) : NULL;
	bool is_new = number && !*number;

	if (is_new)
		*number = map__size(known);
	put_number(w, number ? *number : 0);
	return is_new;
}

static void put_string(struct event_writer *w, const char *text)
{
	if (!put_reference(w, &w->strings, text))
		return;
	do
		vec__push(&w->block, *text);
	while (*text++);
}

static void put_stack(struct event_writer *w, const struct stack *stack)
{
	u32 flags = 0;

	if (!put_reference(w, &w->stacks, stack))
		return;
	for (size_t i = 0; i < stack->depth; i++)
		flags |= stack->frames[i].is_library ? STACK_HAS_ORIGINS : 0;
	put_number(w, stack->depth);
	put_number(w, flags | (stack->is_cut ? STACK_IS_CUT : 0));
	for (size_t i = 0; i < stack->depth; i++) {
		put_number(w, stack->frames[i].addr);
		put_string(w, stack->frames[i].name);
		put_string(w, stack->frames[i].lines);
		if (flags & STACK_HAS_ORIGINS)
			put_number(w, stack->frames[i].is_library);
	}
}

static void put_numbers(struct event_writer *w, const u64 *numbers, size_t nr)
{
	put_number(w, nr);
	for (size_t i = 0; i < nr; i++)
		put_number(w, numbers[i]);
}

static void put_struct(struct event_writer *w, const struct layout *layout, const void *data);

static void put_field(struct event_writer *w, const struct stored_field *field, const void *at)
{
	u64 number = 0;

	switch (field->type) {
	case STORED_NUMBER:
		memcpy(&number, at, field->size);
		put_number(w, number);
		break;
	case STORED_TIME:
		put_time(w, *(const u64 *)at);
		break;
	case STORED_NUMBERS:
		put_numbers(w, at, field->size / sizeof(u64));
		break;
	case STORED_LIST:
		put_numbers(w, ((const u64_vec *)at)->at, ((const u64_vec *)at)->nr);
		break;
	case STORED_STRING:
		put_string(w, *(const char *const *)at);
		break;
	case STORED_STRINGS:
		put_number(w, ((const str_vec *)at)->nr);
		vec__for_each(text, (const str_vec *)at)
			put_string(w, intern(*text));
		break;
	case STORED_STACK:
		put_stack(w, *(const struct stack *const *)at);
		break;
	case STORED_CONTAINER:
		put_struct(w, &container_layout, *(const struct container *const *)at);
		break;
	case STORED_STRUCT:
		put_struct(w, field->inner, at);
		break;
	}
}

static bool is_zero(const char *bytes, size_t size)
{
	return !*bytes && !memcmp(bytes, bytes + 1, size - 1);
}

static void put_struct(struct event_writer *w, const struct layout *layout, const void *data)
{
	for (size_t i = 0; i < layout->nr; i++) {
		const char *at = (const char *)data + layout->fields[i].offset;

		if (is_zero(at, layout->fields[i].size))
			continue;
		put_number(w, i + 1);
		put_field(w, &layout->fields[i], at);
	}
	put_number(w, 0);
}

static void put_in_place(struct event_writer *w)
{
	fwrite(EVENTS_MAGIC, EVENTS_MAGIC_BYTES, 1, sink__file(w->draft));
	fputc(EVENTS_VERSION, sink__file(w->draft));
	w->err = sink__commit(w->draft);
	sink__close(w->draft);
	w->draft = NULL;
}

void event_writer__add(struct event_writer *w, const struct event *event)
{
	const struct step *step = event->kind == EVENT_STEP ? event->data : NULL;

	if (w->err)
		return;
	put_number(w, event->kind);
	put_number(w, event->subject);
	put_struct(w, event_layouts[event->kind], event->data);
	if (w->draft && (step || event->kind == EVENT_SNAPSHOT))
		put_in_place(w);
	if (w->draft || w->err)
		return;
	if (step && step->time - w->last_block >= BLOCK_NS) {
		w->last_block = step->time;
		send_block(w);
	} else if (w->block.nr >= BLOCK_BYTES) {
		send_block(w);
	}
}

static void free_output(struct output *output)
{
	close(output->fd);
	ZSTD_freeCCtx(output->zstd);
	free(output);
}

int event_writer__open(const char *path, struct event_writer **out)
{
	struct async_writer *thread;
	struct output *output;
	struct sink *draft;
	int err = sink__open_recording("--record", path, &draft);

	if (err)
		return err;
	output = xzalloc(1, sizeof(*output));
	output->fd = fcntl(fileno(sink__file(draft)), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	output->zstd = ZSTD_createCCtx();
	if (!output->zstd)
		out_of_memory();
	ZSTD_CCtx_setParameter(output->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(output->zstd, ZSTD_c_checksumFlag, true);
	err = async_writer__start(write_block, output, MAX_QUEUED_BYTES, &thread);
	if (err) {
		free_output(output);
		sink__close(draft);
		return err;
	}
	*out = xzalloc(1, sizeof(**out));
	**out = (struct event_writer){
		.path = path, .draft = draft, .output = output, .thread = thread
	};
	return 0;
}

int event_writer__close(struct event_writer *w)
{
	int err;

	if (!w)
		return 0;
	event_writer__add(w, &(struct event){ EVENT_END, 0, &(struct stamp){ .time = now_ns() } });
	if (w->block.nr && !w->draft && !w->err)
		send_block(w);
	sink__close(w->draft);
	/* A thread that has not come back still uses the output. */
	if (async_writer__finish(w->thread, CLOSING_NS))
		note_failure(w, __atomic_load_n(&w->output->err, __ATOMIC_RELAXED) ?: -ENOBUFS);
	else
		free_output(w->output);
	err = w->err;
	vec__free(&w->block);
	map__clear(&w->strings);
	map__clear(&w->stacks);
	free(w);
	return err;
}
