// SPDX-License-Identifier: GPL-2.0
/* Which verdict a made-up run of five seconds gets. */
#include "base/intern.h"
#include "helpers.h"
#include "capture/families.h"
#include "model/verdict.h"

#define MS NSEC_PER_MSEC
#define WAITER_PID 7

/* All in milliseconds. */
struct scene {
	const char *name;
	enum verdict_kind expected;
	u64 running, idle, dormant, queued; /* the last two are not understood */
	u64 waited, longest;
	enum cause_kind cause;
	bool has_gap, lacks_groups, is_of_machine;
};

static void add_sleeps(struct diagnosis *diagnosis, const struct scene *scene, const char *comm,
		       u64 ms, bool is_understood)
{
	const struct time_group group = {
		.who = { .comm = intern(comm), .pid = WAITER_PID + scene->is_of_machine },
		.doing = { .activity = ACTIVITY_FUTEX, .is_understood = is_understood },
		.ns = ms * MS,
		.was_woken = ms == scene->queued,
	};

	diagnosis->time_in[ACTIVITY_FUTEX] += group.ns;
	if (!scene->lacks_groups)
		time_groups__add(&diagnosis->groups, &group);
}

static enum verdict_kind judge(const struct scene *scene)
{
	struct profile run = { .duration = 5000 * MS,
			       .diagnosis = xzalloc(1, sizeof(struct diagnosis)) };
	struct diagnosis *diagnosis = run.diagnosis;
	struct verdict_view verdict;

	diagnosis->is_of_machine = scene->is_of_machine;
	diagnosis->time_in[ACTIVITY_RUNNING] = scene->running * MS;
	diagnosis->time_in[ACTIVITY_FUTEX] = scene->waited * MS;
	add_sleeps(diagnosis, scene, "idle", scene->idle, true);
	add_sleeps(diagnosis, scene, "dormant", scene->dormant, false);
	add_sleeps(diagnosis, scene, "queued", scene->queued, false);
	diagnosis__add(diagnosis, &(struct finding){ .wait_ns = scene->waited * MS,
						     .max_ns = scene->longest * MS,
						     .waiters.pid = WAITER_PID,
						     .nr_links = 1,
						     .cause.kind = scene->cause });
	if (scene->has_gap)
		profile__note_gap(&run, "a program cannot be read");
	verdict__build(&verdict, diagnosis, NULL);
	verdict__judge(&verdict, &run, 1);
	verdict__release(&verdict);
	profile__clear(&run);
	return verdict.kind;
}

TEST(verdicts)
{
	static const struct scene scenes[] = {
		{ "busy", VERDICT_NOT_LOCKS, 9000, 5000, .waited = 20, 1 },
		{ "idle", VERDICT_NOT_LOCKS, .idle = 50000 },
		{ "contended", VERDICT_LOCKS, 5000, .waited = 1000, 5 },
		{ "one stall", VERDICT_LOCKS, 9000, 500000, .waited = 150, 150 },
		{ "short waits among idle threads", VERDICT_NOT_LOCKS, 500, 90000, .waited = 200,
		  5 },
		{ "short waits beside a leak", VERDICT_CANNOT_TELL, 500, 0, 67000, .waited = 200,
		  5 },
		{ "short waits beside a pool", VERDICT_CANNOT_TELL, 500, .queued = 25000, 900,
		  120 },
		{ "a convoy beside a pool", VERDICT_LOCKS, 5000, .queued = 900000, 15000, 5 },
		{ "a hang beside a pool", VERDICT_LOCKS, 500, .queued = 67000, 800, 800 },
		{ "beside another's pool", VERDICT_LOCKS, 500, .queued = 67000, 900, 5,
		  .is_of_machine = true },
		{ "a brief doubt", VERDICT_NOT_LOCKS, 9000, .dormant = 90 },
		{ "our own doing", VERDICT_NOT_LOCKS, 900, .waited = 600, 200, CAUSE_PROFILER },
		{ "a gap", VERDICT_CANNOT_TELL, 9000, .has_gap = true },
		{ "a gap beside waits", VERDICT_LOCKS, 5000, .waited = 1000, 5, .has_gap = true },
		{ "an older release's", VERDICT_CANNOT_TELL, 500, 50000, .lacks_groups = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
		if (judge(&scenes[i]) != scenes[i].expected)
			fail_msg("%s: %s", scenes[i].name, verdict_names[judge(&scenes[i])]);
	}
}

/* As in PostgreSQL 18, whose backends read through I/O workers. */
TEST(a_backends_sleep_is_told_by_its_frames)
{
	struct frame frames[] = { { .name = intern("WaitEventSetWait+0x1") },
				  { .name = intern("WaitLatch+0x2") },
				  { .name = intern("ConditionVariableTimedSleep+0x3") },
				  { .name = intern("pgaio_wref_wait+0x4") } };

	assert_int_equal(families__awaited(stack__intern(frames, 4)), AWAITS_DISK);
	assert_int_equal(families__awaited(stack__intern(frames, 3)), AWAITS_UNKNOWN);
	frames[2].name = intern("ProcSleep+0x5");
	assert_int_equal(families__awaited(stack__intern(frames, 3)), AWAITS_LOCK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verdicts),
		cmocka_unit_test(a_backends_sleep_is_told_by_its_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
