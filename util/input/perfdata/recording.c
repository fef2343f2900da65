// SPDX-License-Identifier: GPL-2.0
#include "input/perfdata/recording.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "input/perfdata/sample.h"
#include "locks/kernel/naming.h"

#include <errno.h>

#define KERNEL_MAP "[kernel.kallsyms]"
#define MAX_MODULES 4096
#define MISC_MMAP_BUILD_ID (1 << 14)
#define MMAP2_ID_BYTES 20
#define UPDATE_NAME 2

/* Every CPU's idle task has id 0, and a task that is being reaped has -1. */
static struct recorded_thread *thread_of(struct recording *rec, u32 pid, u32 tid, u32 cpu)
{
	const struct target *target = rec->replay->target;
	u64 id = tid && tid != ~0U ? tid : (u64)(cpu + 2) << 32 | tid;
	struct recorded_thread *thread = map__find(&rec->threads, &id, sizeof(id));

	if (!thread) {
		thread = map__add(&rec->threads, &id, sizeof(id), sizeof(*thread));
		thread->tid = tid;
		thread->comm = tid ? NULL : intern("swapper");
	}
	thread->pid = pid;
	thread->is_target |= (!target->pids.nr && !target->tids.nr) ||
			     u64_vec__has(&target->pids, pid) || u64_vec__has(&target->tids, tid);
	return thread;
}

static int deliver(const struct queued_event *event, void *context)
{
	struct recording *rec = context;
	struct recorded_thread *thread = thread_of(rec, event->pid, event->tid, event->cpu),
			       *parent;

	switch (event->kind) {
	case QUEUED_COMM:
		thread->comm = event->detail;
		return 0;
	case QUEUED_FORK:
		parent = thread_of(rec, event->value, event->lock, NO_CPU);
		thread->comm = parent->comm ?: thread->comm;
		/* Forks at time 0 only describe tasks that were there before. */
		thread->is_target |= parent->is_target && event->time;
		return 0;
	default:
		return rec->listener(rec, event, thread);
	}
}

static struct raw_stack *stack_of(struct recording *rec, struct cursor chain)
{
	u64 ips[MAX_STACK_WORDS], context = PERF_CONTEXT_KERNEL;
	struct raw_stack *stack;
	size_t nr = 0;

	while (cursor__left(&chain) && nr < MAX_STACK_WORDS) {
		u64 ip = cursor__u64(&chain);

		if (ip >= (u64)PERF_CONTEXT_MAX)
			context = ip;
		else if (context == (u64)PERF_CONTEXT_KERNEL)
			ips[nr++] = ip;
	}
	if (!nr)
		return NULL;
	stack = map__get(&rec->stacks, ips, nr * sizeof(*ips), sizeof(*stack));
	stack->ips = map__key(stack);
	stack->nr = nr;
	return stack;
}

static bool begins(enum tracepoint kind)
{
	return kind == TP_BEGIN || kind == TP_ACQUIRE;
}

static bool all_lock_events_have(const struct header *header, u64 field)
{
	vec__for_each(type, &header->types) {
		if (begins((*type)->format.kind) && !((*type)->attr.sample_type & field))
			return false;
	}
	return true;
}

/* By the first sample, a pipe has told all that a file's header does. */
static int check_header(struct recording *rec)
{
	const struct trace_opts *opts = rec->replay->opts;
	const struct target *target = rec->replay->target;
	const char *label = rec->header.label;
	int err = rec->checked ? 0 : header__require_lock_events(&rec->header);

	if (err || rec->checked)
		return err;
	rec->checked = true;
	rec->by_lockdep = rec->header.has_lockdep &&
			  (!rec->header.has_waits || (opts->capture & CAPTURE_HOLDS));
	if ((opts->capture & CAPTURE_HOLDS) && !rec->by_lockdep)
		return fail(EINVAL,
			    "%s has only the waits for kernel locks.\n"
			    "--hold needs a live trace, or the lock events of CONFIG_LOCK_STAT.",
			    label);
	if (opts->capture & CAPTURE_USER_STACK)
		return fail(EINVAL, "%s is a recording, and --user-stacks needs a live trace",
			    label);
	if (((opts->capture & CAPTURE_CGROUP) || target->cgroups.nr) &&
	    !all_lock_events_have(&rec->header, PERF_SAMPLE_CGROUP))
		return fail(
			EINVAL,
			"%s has no cgroups, which -G and --lock-cgroup need.\nRecord with --all-cgroups --synth all.",
			label);
	if (target->cpu_list && !all_lock_events_have(&rec->header, PERF_SAMPLE_CPU))
		return fail(EINVAL,
			    "%s has no CPU numbers, which -C needs.\nRecord with --sample-cpu.",
			    label);
	/* lockdep's events name their locks themselves. */
	if (!(opts->capture & (rec->by_lockdep ? CAPTURE_CALLER : CAPTURE_CALLER | CAPTURE_LOCK)))
		return 0;
	err = kernel_symbols__open_recorded(&opts->symbols, &rec->header.kernel, &rec->symbols);
	return err || rec->by_lockdep ? err : kernel__resolve_locks(rec->symbols, opts, NULL);
}

static int add_sample(struct recording *rec, struct cursor body)
{
	struct queued_event event = { .kind = QUEUED_SAMPLE };
	struct sample sample;
	int err = check_header(rec);

	if (err)
		return err;
	if (!sample__parse(&sample, &rec->header, body) || !sample.type) {
		rec->bad_samples++;
		return 0;
	}
	if (sample.type->format.kind && !sample__lock_fields(&sample, &event.lock, &event.value)) {
		if (!rec->header.has_formats)
			return fail(
				EINVAL,
				"%s is cut short before its event formats, and its samples are not lock events",
				rec->header.label);
		rec->bad_samples++;
		return 0;
	}
	if (rec->replay->opts->capture & CAPTURE_CALLER &&
	    (begins(sample.type->format.kind) || rec->replay->end_stacks))
		event.detail = stack_of(rec, sample.callchain);
	if (sample.type->format.name_offset)
		event.lock_name = sample__lock_name(&sample);
	event.time = sample.time;
	event.type = sample.type;
	event.cgroup = sample.cgroup;
	event.pid = sample.pid;
	event.tid = sample.tid;
	event.cpu = sample.cpu;
	return order__add(&rec->order, &event);
}

static int add_task_event(struct recording *rec, const struct record *record)
{
	struct queued_event event = { .cpu = NO_CPU };
	struct cursor c = record->body;
	struct sample trailer;

	sample__parse_trailer(&trailer, &rec->header, c);
	event.time = trailer.time;
	event.pid = cursor__u32(&c);
	if (record->type == PERF_RECORD_COMM) {
		event.kind = QUEUED_COMM;
		event.tid = cursor__u32(&c);
		event.detail = intern_n(cursor__string(&c), COMM_LEN);
	} else {
		event.kind = record->type == PERF_RECORD_FORK ? QUEUED_FORK : QUEUED_EXIT;
		event.value = cursor__u32(&c);
		event.tid = cursor__u32(&c);
		event.lock = cursor__u32(&c);
	}
	return c.overrun ? 0 : order__add(&rec->order, &event);
}

/* "[overlay]", or ".../fs/overlayfs/overlay.ko.xz". */
static const char *module_name(const char *file)
{
	const char *base = strrchr(file, '/') ? strrchr(file, '/') + 1 : file + (*file == '[');
	char name[64];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(base, ".]"), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return intern(name);
}

static void add_kernel_map(struct kernel_identity *kernel, const struct record *record)
{
	struct cursor c = record->body, id = { .overrun = true };
	u64 start, size, offset;
	const char *file;

	cursor__u64(&c);
	start = cursor__u64(&c);
	size = cursor__u64(&c);
	offset = cursor__u64(&c);
	if (record->type == PERF_RECORD_MMAP2)
		id = cursor__part(&c, 32);
	file = cursor__string(&c);
	if (c.overrun || (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
		return;
	if (!starts_with(file, KERNEL_MAP)) {
		if (kernel->modules.nr < MAX_MODULES && (*file == '[' || strstr(file, ".ko")))
			vec__push(&kernel->modules,
				  (struct module_map){ module_name(file), start, size });
		return;
	}
	/* The name ends in a symbol, whose address stands in for the offset. */
	kernel->anchor = intern_n(file + strlen(KERNEL_MAP), 64);
	kernel->anchor_addr = offset;
	kernel->size = start == offset && start + size != ~0ULL ? size : 0;
	if (!id.overrun && (record->misc & MISC_MMAP_BUILD_ID))
		build_id__format(id.at + 4, MIN(id.at[0], MMAP2_ID_BYTES), kernel->build_id);
}

static int add_piped_formats(struct recording *rec, u32 size)
{
	void *data;
	int err;

	if (size > MAX_METADATA_BYTES)
		return fail(E2BIG, "%s: more than %d MiB of event formats", rec->header.label,
			    MAX_METADATA_BYTES >> 20);
	data = xzalloc(size, 1);
	err = header__add_tracing_data(
		&rec->header, cursor__over(data, input__read(rec->records.in, data, size)));
	free(data);
	return err;
}

/* In a pipe, the header comes as records. Once samples have come, it must not change. */
static int add_header_record(struct recording *rec, const struct record *record)
{
	struct cursor c = record->body, attr = c;
	struct event_type *type;
	u64 first = cursor__u64(&c);

	if (record->type == RECORD_TRACING_DATA && rec->checked)
		input__read(rec->records.in, NULL, (u32)first);
	if (rec->checked)
		return 0;
	switch (record->type) {
	case RECORD_ATTR:
		c = record->body;
		attr = cursor__part(&c, first >> 32 ?: PERF_ATTR_SIZE_VER0);
		return header__add_type(&rec->header, attr, c);
	case RECORD_TRACING_DATA:
		return add_piped_formats(rec, cursor__u32(&attr));
	case RECORD_BUILD_ID:
		header__add_build_id(&rec->header, record->misc, record->body);
		return 0;
	case RECORD_EVENT_UPDATE:
		type = header__type_of(&rec->header, cursor__u64(&c));
		if (type && first == UPDATE_NAME)
			type->name = intern_n(cursor__string(&c), 256);
		return 0;
	default:
		return header__add_feature(&rec->header, first, c);
	}
}

static int add_record(struct recording *rec, const struct record *record)
{
	struct cursor c = record->body;
	struct sample trailer;
	u64 id;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return add_sample(rec, c);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return add_task_event(rec, record);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		add_kernel_map(&rec->header.kernel, record);
		return 0;
	case PERF_RECORD_LOST:
		cursor__u64(&c);
		rec->lost_records += cursor__u64(&c);
		return 0;
	case PERF_RECORD_LOST_SAMPLES:
		sample__parse_trailer(&trailer, &rec->header, c);
		if (trailer.type)
			trailer.type->lost += cursor__u64(&c);
		return 0;
	case PERF_RECORD_CGROUP:
		id = cursor__u64(&c);
		*(const char **)map__get(&rec->cgroups, &id, sizeof(id), sizeof(char *)) =
			intern(cursor__string(&c));
		return 0;
	case RECORD_FINISHED_ROUND:
		return order__end_round(&rec->order);
	case RECORD_AUXTRACE:
		input__read(rec->records.in, NULL, cursor__u64(&c));
		return 0;
	case RECORD_ATTR:
	case RECORD_TRACING_DATA:
	case RECORD_BUILD_ID:
	case RECORD_EVENT_UPDATE:
	case RECORD_FEATURE:
		return add_header_record(rec, record);
	default:
		return 0;
	}
}

static void dump_record(const struct record *record)
{
	const char *name = record__type_name(record->type);
	size_t size = cursor__left(&record->body);

	status__clear();
	printf("%#llx [%#zx]: PERF_RECORD_%s, misc %#x", record->offset,
	       size + sizeof(struct perf_event_header), name ?: internf("%u", record->type),
	       record->misc);
	for (size_t i = 0; i < size; i++) {
		if (i % 16 == 0)
			printf("\n.  %04zx: ", i);
		printf(" %02x", record->body.at[i]);
	}
	fputs("\n\n", stdout);
}

int recording__read(struct recording *rec, struct input *in, const struct replay *replay,
		    recording_listener *listener)
{
	struct record record;
	int err;

	*rec = (struct recording){ .replay = replay,
				   .listener = listener,
				   .order = { .deliver = deliver, .context = rec } };
	err = header__read(&rec->header, in);
	rec->records = (struct records){ .in = in, .end = rec->header.data_end };
	while (!err && records__next(&rec->records, &record)) {
		if (replay->dump)
			dump_record(&record);
		err = replay->dump && ferror(stdout) ? -EPIPE : add_record(rec, &record);
	}
	fflush(stdout);
	return err ?: in->error ?: check_header(rec) ?: order__flush(&rec->order);
}

void recording__release(struct recording *rec)
{
	struct recorded_thread *thread;

	map__for_each(thread, &rec->threads)
		vec__free(&thread->waits);
	map__clear(&rec->threads);
	map__clear(&rec->stacks);
	map__clear(&rec->cgroups);
	vec__free(&rec->order.queue);
	records__release(&rec->records);
	header__release(&rec->header);
	kernel_symbols__close(rec->symbols);
}

u64 recording__lost_samples(const struct recording *rec, u64 *ends)
{
	u64 by_event = 0;

	*ends = 0;
	vec__for_each(type, &rec->header.types) {
		by_event += (*type)->lost;
		if ((*type)->format.kind == (rec->by_lockdep ? TP_CONTENDED : TP_END))
			*ends += (*type)->lost;
	}
	/* An older perf says only how many records were lost. A wait has two, unless most are
	 * holds. */
	if (!by_event && !rec->by_lockdep)
		*ends = rec->lost_records / 2 + rec->lost_records % 2;
	return MAX(by_event, rec->lost_records);
}

void recording__notes(const struct recording *rec, struct profile *into)
{
	const struct input *in = rec->records.in;
	u64 ends, lost = recording__lost_samples(rec, &ends), end = rec->header.data_end;
	const char *damage = rec->records.damage;

	if (input__was_interrupted() && in->size)
		damage = "was read only in part, because of a signal";
	if (damage && end != ~0ULL)
		profile__note(into,
			      internf("the recording %s: %llu bytes of its events are missing",
				      damage, end - MIN(end, rec->records.offset)));
	else if (damage || (!rec->header.is_pipe && end == ~0ULL))
		profile__note(into, internf("the recording %s: it ends after %llu bytes",
					    damage ?: "was never finished", rec->records.offset));
	if (damage)
		profile__note(
			into,
			"its last events are those of only some CPUs, so there two waits may have been taken for one");
	if (!rec->header.has_formats)
		profile__note(
			into,
			"the recording is cut short before its event formats; those of 'perf locks record' are assumed");
	if (lost)
		profile__note(
			into,
			internf("the recorder lost %llu records, so two waits may have been taken for one; "
				"record with a larger -m",
				lost));
	if (rec->bad_samples)
		profile__note(into, internf("%llu samples of the recording could not be read",
					    rec->bad_samples));
	if (rec->order.late)
		profile__note(into, internf("%llu samples of the recording were out of order",
					    rec->order.late));
	vec__for_each(type, &rec->header.types) {
		if ((*type)->format.kind && ((*type)->attr.freq || (*type)->attr.sample_period > 1))
			profile__note(
				into,
				"the recording has only a sample of the events; record with -c 1");
	}
}
