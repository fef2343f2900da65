// SPDX-License-Identifier: GPL-2.0
/*
 * Recordings of events. This program is linked with the analysis alone: without libbpf, the capture
 * or the symbols.
 */
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "helpers.h"
#include "input/events.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define START_NS (1000 * NSEC_PER_SEC)
#define HOLD_NS (100 * NSEC_PER_MSEC)
#define NR_WAITS 12
#define LOCK 77

static const struct thread holder = { "keeper", 7, 8 }, waiter = { "worker", 7, 9 };

struct file {
	u8 bytes[1 << 16];
	size_t size;
};

struct answer {
	int nr_reports;
	u64 waited_ns, by_kind[NR_CAUSE_KINDS];
	struct finding largest;
	bool has_gaps;
};

static int take_report(const struct profile *profile, void *context)
{
	struct answer *answer = context;
	const struct finding *finding;

	answer->nr_reports++;
	answer->has_gaps = profile__has_gaps(profile);
	map__for_each(finding, &profile->diagnosis->findings) {
		answer->waited_ns += finding->wait_ns;
		answer->by_kind[finding->cause.kind] += finding->wait_ns;
		if (finding->wait_ns > answer->largest.wait_ns)
			answer->largest = *finding;
	}
	return 0;
}

static struct thread named(struct thread thread)
{
	return (struct thread){ intern(thread.comm), thread.pid, thread.id };
}

static const struct stack *stack_in(const char *function)
{
	return stack__intern(&(struct frame){ 0x1234, .name = intern(function) }, 1);
}

/* As a capture does: the holder is still in its cycle, and is known only by a look. */
static void answer_requests(struct window *window, u64 begin, u64 now)
{
	while (window->nr_answered < window->requests.nr) {
		struct request request = window->requests.at[window->nr_answered++];
		const struct cycle cycle = { { now, CAUSE_DISK },
					     begin,
					     begin,
					     begin,
					     now,
					     .place.stack = stack_in("flush+0x10"),
					     .object = intern("/srv/journal") };

		if (request.kind == REQUEST_CYCLE)
			window__add_open_cycle(window, request.id,
					       &(struct open_cycle){ .time = now, .cycle = cycle });
		if (request.kind == REQUEST_CONTAINER)
			window__add_process(
				window, request.id,
				(struct process_info){
					.time = now,
					.container = container__intern(
						(struct container){ .name = intern("shop") }) });
	}
}

static void add_wait(struct analysis *analysis, u64 begin)
{
	const struct step step = { .time = begin + HOLD_NS };
	struct window *window = &analysis->window;
	const struct wait wait = { begin,
				   step.time,
				   .lock = LOCK,
				   .waiter = named(waiter),
				   .traits = NAMES_OWNER,
				   .outcome = OUTCOME_FAILED,
				   .is_counted = true,
				   .key = { intern("mutex"), stack_in("add_item+0x4"),
					    intern("cart_lock"), .source = SOURCE_PTHREAD } };

	window__add_fact(window, LOCK,
			 &(struct fact){ { begin, FACT_BLOCKED }, named(holder), NULL, waiter.id });
	window__add_wait(window, &wait);
	window__add_past_wait(window, &wait);
	for (;;) {
		analysis__request(analysis, &step);
		if (window->nr_answered == window->requests.nr)
			break;
		answer_requests(window, begin, step.time);
	}
	analysis__step(analysis, &step);
}

static struct answer trace(struct file *file)
{
	const struct setup setup = { START_NS, .purpose = FOR_FINDINGS,
				     .sources = BIT(SOURCE_PTHREAD), .dims = DIM_CALLER,
				     .target = intern("shop[7]") };
	u64 end = START_NS + (NR_WAITS + 1) * NSEC_PER_SEC;
	int fd = memfd_create("events", 0);
	struct profile profile = {};
	struct answer answer = {};
	struct analysis analysis;

	analysis__init(&analysis, &setup, false);
	assert_int_equal(event_writer__open(internf("/dev/fd/%d", fd), &analysis.window.writer), 0);
	window__record(&analysis.window, EVENT_SETUP, 0, &setup);
	for (u64 i = 0; i < NR_WAITS; i++)
		add_wait(&analysis, START_NS + i * NSEC_PER_SEC);
	analysis__step(&analysis, &(struct step){ end, 0, true });
	analysis__report(&analysis, &(struct totals){ .time = end, .duration = end - START_NS },
			 &profile);
	take_report(&profile, &answer);
	assert_int_equal(event_writer__close(analysis.window.writer), 0);
	analysis__release(&analysis);
	profile__clear(&profile);
	file->size = pread(fd, file->bytes, sizeof(file->bytes), 0);
	close(fd);
	return answer;
}

static int replay(const struct file *file, struct answer *answer)
{
	int fd = memfd_create("events", 0), err;
	struct event_replay r;
	struct input in;

	*answer = (struct answer){};
	assert_int_equal(pwrite(fd, file->bytes, file->size, 0), file->size);
	input__open_fd(&in, fd, "events");
	err = event_replay__open(&r, &in, FOR_FINDINGS, false) ?:
		      event_replay__run(&r, take_report, answer);
	event_replay__close(&r);
	input__close(&in);
	return err;
}

static struct file file;

TEST(a_replay_gives_the_live_findings)
{
	struct answer live = trace(&file), replayed;

	assert_int_equal(live.by_kind[CAUSE_DISK], NR_WAITS * HOLD_NS);
	assert_string_equal(live.largest.chain->holder.container->name, "shop");
	assert_int_equal(replay(&file, &replayed), 0);
	assert_int_equal(replayed.nr_reports, 1);
	assert_false(replayed.has_gaps);
	assert_memory_equal(replayed.by_kind, live.by_kind, sizeof(live.by_kind));
	assert_string_equal(replayed.largest.cause.object, "/srv/journal");
	assert_memory_equal(&replayed.largest.cause, &live.largest.cause, sizeof(struct cause));
	assert_memory_equal(replayed.largest.chain, live.largest.chain, sizeof(struct link));
}

TEST(a_cut_anywhere_gives_the_waits_before_it)
{
	u64 whole = trace(&file).waited_ns, last = 0;
	int nr_lengths = 0;

	for (size_t size = file.size, kept = 0; kept < size; kept++) {
		struct answer answer;

		file.size = kept;
		if (replay(&file, &answer)) {
			assert_int_equal(last, 0);
			continue;
		}
		assert_int_equal(answer.nr_reports, 1);
		assert_true(answer.has_gaps);
		assert_in_range(answer.waited_ns, last, whole);
		assert_int_equal(answer.by_kind[CAUSE_DISK], answer.waited_ns);
		nr_lengths += answer.waited_ns != last;
		last = answer.waited_ns;
	}
	assert_int_equal(nr_lengths, NR_WAITS);
}

/* Damage to the length of a block may look like a cut. Some bits of a frame's header mean nothing.
 */
TEST(no_damaged_byte_gives_a_wrong_answer)
{
	u64 whole = trace(&file).waited_ns;
	size_t nr_refused = 0;

	for (size_t at = 0; at < file.size; at++) {
		struct answer answer;

		file.bytes[at] ^= BIT(at % 8);
		if (replay(&file, &answer) == -EINVAL)
			nr_refused++;
		else
			assert_true(answer.has_gaps || answer.by_kind[CAUSE_DISK] == whole);
		file.bytes[at] ^= BIT(at % 8);
	}
	assert_true(nr_refused > file.size * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_replay_gives_the_live_findings),
		cmocka_unit_test(a_cut_anywhere_gives_the_waits_before_it),
		cmocka_unit_test(no_damaged_byte_gives_a_wrong_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
