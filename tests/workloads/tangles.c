// SPDX-License-Identifier: GPL-2.0
/*
 * tangles SCENE [MS [FILE]]: waits of about MS milliseconds whose holder is hard to tell, or is not
 * the cause. Each scene is described at its function, and listed in scenes[].
 */
#include "scene.h"

#include <sys/stat.h>

/* So many that theirs is most of the waiting in a chain. */
#define CHAIN_WAITERS 24
#define CROWD 300
#define READER_ROUNDS 3
/* A lock call that took less is not worth the writing of a record. */
#define NOTABLE_NS 100000

static pthread_mutex_t front_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t back_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static volatile bool stop;
static const char *path;
static long ms;

/* Takes a lock, does something, lets go, and records the wait. */
#define with_lock(take, release, lock, inside)           \
	do {                                             \
		long long start_ = now_ns(), waited_;    \
                                                         \
		must(!take(lock));                       \
		waited_ = now_ns() - start_;             \
		inside;                                  \
		must(!release(lock));                    \
		if (waited_ > NOTABLE_NS)                \
			measure_wait(__func__, waited_); \
	} while (0)
#define with_mutex(lock, inside) with_lock(pthread_mutex_lock, pthread_mutex_unlock, lock, inside)
#define reading(inside) with_lock(pthread_rwlock_rdlock, pthread_rwlock_unlock, &table_lock, inside)
#define writing(inside) with_lock(pthread_rwlock_wrlock, pthread_rwlock_unlock, &table_lock, inside)
#define NOTHING ((void)0)

NAMED void take_nap(void)
{
	sleep_ms(ms);
}

/* Until a signal. */
NAMED void hibernate(void)
{
	sleep(3600);
	keep_frame();
}

NAMED void crunch_numbers(void)
{
	burn_ms(ms);
}

NAMED void take_front(void)
{
	with_mutex(&front_lock, NOTHING);
}

NAMED void nap_in_front(void)
{
	with_mutex(&front_lock, take_nap());
}

NAMED void hibernate_in_front(void)
{
	with_mutex(&front_lock, hibernate());
}

NAMED void write_table(void)
{
	writing(NOTHING);
}

static struct actor *start_sleeper(const char *name, void (*run)(void))
{
	return start_until(name, run, SYS_clock_nanosleep);
}

static struct actor *start_waiter(const char *name, void (*run)(void))
{
	return start_until(name, run, SYS_futex);
}

static void start_waiters(int count, void (*run)(void))
{
	for (int i = 0; i < count; i++)
		start_thread("waiter", run);
}

/* For a wait that will never return. */
static void measure_so_far(const struct actor *actor)
{
	measure("wait", actor->name, actor->started_ns);
}

NAMED void nap_in_back(void)
{
	with_mutex(&back_lock, take_nap());
}

NAMED void take_back(void)
{
	with_mutex(&back_lock, NOTHING);
}

NAMED void table_then_back(void)
{
	writing(take_back());
}

NAMED void front_then_table(void)
{
	with_mutex(&front_lock, write_table());
}

/* waiter -> front_lock, first -> table_lock, second -> back_lock, third, which sleeps. */
static void three_links(void)
{
	start_sleeper("third", nap_in_back);
	start_waiter("second", table_then_back);
	start_waiter("first", front_then_table);
	start_waiters(CHAIN_WAITERS, take_front);
}

static struct missing_page missing;
static int ledger;

NAMED void append_entry(void)
{
	must(write(ledger, missing.address, 1) == 1);
}

NAMED void seal_ledger(void)
{
	long long start = now_ns();

	must(!fchmod(ledger, 0400));
	measure("wait", __func__, start);
}

NAMED void front_then_ledger(void)
{
	with_mutex(&front_lock, seal_ledger());
}

static void fill_page(void)
{
	sleep_ms(ms);
	missing_page__fill(&missing);
}

/* Returns once that thread sleeps in a page fault, with the lock of the file's inode. */
static void start_appender(const char *name, void (*run)(void))
{
	ledger = open(path, O_WRONLY | O_CREAT, 0600);
	must(ledger >= 0);
	missing_page__init(&missing);
	start_thread(name, run);
	missing_page__await_fault(&missing);
}

/* waiter -> front_lock, sealer -> the inode of FILE, appender, whose page "pager" brings. */
static void two_sources(void)
{
	start_appender("appender", append_entry);
	start_until("sealer", front_then_ledger, SYS_fchmod);
	start_waiters(CHAIN_WAITERS, take_front);
	start_thread("pager", fill_page);
}

#define PASTE_(a, b, c, d, e) a##b##c##d##e
#define LONG_NAME(start)                                                               \
	PASTE_(start, _with_a_name_that_goes_on_and_on, _as_the_names_of_templates_do, \
	       _until_it_is_wider_than_any_terminal, _and_then_a_little_further)

static pthread_mutex_t LONG_NAME(lock) = PTHREAD_MUTEX_INITIALIZER;

NAMED void LONG_NAME(append)(void)
{
	must(write(ledger, missing.address, 1) == 1);
}

NAMED void LONG_NAME(seal)(void)
{
	pthread_mutex_lock(&LONG_NAME(lock));
	must(!fchmod(ledger, 0400));
	pthread_mutex_unlock(&LONG_NAME(lock));
}

NAMED void LONG_NAME(take)(void)
{
	pthread_mutex_lock(&LONG_NAME(lock));
	pthread_mutex_unlock(&LONG_NAME(lock));
}

/* The same, with names that are hard to print. Nothing is measured. */
static void hard_names(void)
{
	start_appender("odd\033[2J\n\t\r\a\b\1\2\3", LONG_NAME(append));
	start_until("\1\2\3\4\5\6\1\2\3\4\5\6\1\2\3", LONG_NAME(seal), SYS_fchmod);
	for (int i = 0; i < CHAIN_WAITERS; i++)
		start_thread("wait\033]0;x\a\377\376", LONG_NAME(take));
	start_thread("pa\nger", fill_page);
}

NAMED void read_slowly(void)
{
	reading(take_nap());
}

NAMED void read_and_pause(void)
{
	while (!stop) {
		reading(NOTHING);
		sleep_ms(1);
	}
}

NAMED void read_without_pause(void)
{
	set_priority(PRIORITY_ORDINARY);
	while (!stop)
		reading(NOTHING);
}

static void write_behind_readers(int nr_quick, void (*read_quickly)(void))
{
	for (int i = 0; i < nr_quick; i++)
		start_thread("quick_reader", read_quickly);
	for (int i = 0; i < READER_ROUNDS; i++) {
		start_sleeper("slow_reader", read_slowly);
		start_thread("writer", write_table);
		join_actors(nr_quick);
	}
	stop = true;
}

/* A writer waits while one reader sleeps inside, and others come and go. */
static void slow_reader(void)
{
	write_behind_readers(4, read_and_pause);
}

/* The same, but the last reader to leave is often a quick one. */
static void tight_readers(void)
{
	write_behind_readers(2, read_without_pause);
}

static void crowd(void)
{
	start_sleeper("holder", nap_in_front);
	start_waiters(CROWD, take_front);
}

NAMED void dawdle(void)
{
	take_front();
	with_mutex(&back_lock, crunch_numbers(); take_nap());
}

/* "bystander" has used the lock, and is then slow under another that nobody wants. */
static void bystander(void)
{
	start_thread("bystander", dawdle);
	sleep_ms(ms / 10);
	start_sleeper("holder", nap_in_front);
	start_waiters(2, take_front);
}

NAMED void pass_on(void)
{
	take_front();
	take_nap();
	keep_frame();
}

/* "forwarder" is first in the queue, so it is the one that wakes the waiter. */
static void forwarder(void)
{
	start_sleeper("holder", nap_in_front);
	start_waiter("forwarder", pass_on);
	start_waiter("waiter", take_front);
}

NAMED void work_alone(void)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;

	set_priority(PRIORITY_ORDINARY);
	for (long i = 0; i < ms; i++) {
		pthread_mutex_lock(&own);
		burn_ms(1);
		pthread_mutex_unlock(&own);
	}
}

/* Busy threads that share no lock. */
static void no_contention(void)
{
	start_thread("worker", work_alone);
	start_thread("worker", work_alone);
}

static void stand(void (*hold)(void), void (*wait)(void))
{
	const struct actor *waiter;

	start_sleeper("holder", hold);
	waiter = start_waiter("waiter", wait);
	sleep_ms(ms);
	measure_so_far(waiter);
}

static void queue_up(void (*turn)(void))
{
	pthread_mutex_lock(&front_lock);
	for (int i = 0; i < 3; i++)
		start_waiter("waiter", turn);
	pass_gate();
	sleep_ms(2 * ms);
	pthread_mutex_unlock(&front_lock);
}

/* Three waiters are queued before the gate opens, and then each has its turn. */
static void queue(void)
{
	queue_up(nap_in_front);
}

/* The same, but the first of them keeps the lock. */
static void queue_to_hang(void)
{
	queue_up(hibernate_in_front);
}

/* The wait never ends: the process lingers, or else exits. */
static void preexisting_mutex(void)
{
	stand(hibernate_in_front, take_front);
	linger();
	exit(0);
}

NAMED void hibernate_in_table(void)
{
	writing(hibernate());
}

NAMED void read_table(void)
{
	reading(NOTHING);
}

static void preexisting_rwlock(void)
{
	stand(hibernate_in_table, read_table);
	linger();
	exit(0);
}

/* The wait ends when the process becomes slow_holder, whose holder computes. */
static void exec_midway(void)
{
	stand(hibernate_in_front, take_front);
	must(!execlp("slow_holder", "slow_holder", "running", "1", "200", NULL));
}

NAMED void crunch_in_front(void)
{
	with_mutex(&front_lock, stop = true; crunch_numbers());
}

static void contend_in_child(void)
{
	nr_actors = 0;
	pthread_mutex_init(&front_lock, NULL);
	start_thread("child_holder", crunch_in_front);
	while (!stop)
		usleep(POLL_US);
	start_thread("child_waiter", take_front);
	join_actors(0);
}

/* A child is forked during a wait, and has waits of its own for its copy of the lock. */
static void fork_midway(void)
{
	start_sleeper("holder", nap_in_front);
	start_waiter("waiter", take_front);
	sleep_ms(ms / 4);
	start_process("child", contend_in_child);
}

NAMED void give_up_on_front(void)
{
	struct timespec deadline = deadline_in(ms);
	long long start = now_ns();

	must(pthread_mutex_timedlock(&front_lock, &deadline) == ETIMEDOUT);
	measure("wait", __func__, start);
}

NAMED void give_up_on_table(void)
{
	struct timespec deadline = deadline_in(ms);
	long long start = now_ns();

	must(pthread_rwlock_timedwrlock(&table_lock, &deadline) == ETIMEDOUT);
	measure("wait", __func__, start);
}

static void on_signal(int number)
{
	(void)number;
}

static void rouse(const struct actor *sleeper)
{
	must(signal(SIGUSR1, on_signal) != SIG_ERR && !pthread_kill(sleeper->thread, SIGUSR1));
}

static void time_out_behind(void (*hold)(void), void (*give_up)(void))
{
	const struct actor *holder = start_sleeper("holder", hold);

	start_thread("waiter", give_up);
	join_actors(1);
	sleep_ms(ms / 4);
	rouse(holder);
}

/* The waiter gives up while the holder still sleeps. */
static void timed_out(void)
{
	time_out_behind(hibernate_in_front, give_up_on_front);
}

NAMED void hibernate_as_reader(void)
{
	reading(hibernate());
}

/* The same behind a reader, which the lock does not name and which wakes nobody. */
static void unseen_reader(void)
{
	time_out_behind(hibernate_as_reader, give_up_on_table);
}

/* The holder is asleep with the lock before the gate opens. */
static void early_holder(void)
{
	const struct actor *holder = start_sleeper("holder", hibernate_in_front);

	pass_gate();
	start_waiter("waiter", take_front);
	sleep_ms(ms);
	rouse(holder);
}

NAMED void keep_front(void)
{
	must(!pthread_mutex_lock(&front_lock));
}

/* The holder has ended without letting go. */
static void holder_exits(void)
{
	start_thread("holder", keep_front);
	join_actors(0);
	start_thread("waiter", give_up_on_front);
}

/* The waiter is a fork, in which the holder never existed. In the parent it sleeps on. */
static void holder_not_forked(void)
{
	const struct actor *holder = start_sleeper("holder", hibernate_in_front);

	start_process("waiter", give_up_on_front);
	join_actors(1);
	rouse(holder);
}

static pthread_barrier_t both_hold;

NAMED void front_then_back(void)
{
	with_mutex(&front_lock, pthread_barrier_wait(&both_hold); take_back());
}

NAMED void back_then_front(void)
{
	with_mutex(&back_lock, pthread_barrier_wait(&both_hold); take_front());
}

NAMED void front_twice(void)
{
	with_mutex(&front_lock, take_front());
}

static void exit_in_deadlock(void)
{
	sleep_ms(ms);
	for (size_t i = 0; i < nr_actors; i++)
		measure_so_far(&actors[i]);
	exit(0);
}

static void deadlock(void)
{
	pthread_barrier_init(&both_hold, NULL, 2);
	start_waiter("forward", front_then_back);
	start_waiter("backward", back_then_front);
	exit_in_deadlock();
}

static void relock(void)
{
	start_waiter("relocker", front_twice);
	exit_in_deadlock();
}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "three-links", three_links },
	{ "two-sources", two_sources },
	{ "hard-names", hard_names },
	{ "slow-reader", slow_reader },
	{ "tight-readers", tight_readers },
	{ "crowd", crowd },
	{ "bystander", bystander },
	{ "forwarder", forwarder },
	{ "queue", queue },
	{ "queue-to-hang", queue_to_hang },
	{ "no-contention", no_contention },
	{ "preexisting-mutex", preexisting_mutex },
	{ "preexisting-rwlock", preexisting_rwlock },
	{ "exec-midway", exec_midway },
	{ "fork-midway", fork_midway },
	{ "timed-out", timed_out },
	{ "unseen-reader", unseen_reader },
	{ "early-holder", early_holder },
	{ "holder-exits", holder_exits },
	{ "holder-not-forked", holder_not_forked },
	{ "deadlock", deadlock },
	{ "relock", relock },
};

int main(int argc, char **argv)
{
	void (*play)(void) = NULL;

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name))
			play = scenes[i].play;
	}
	must(play);
	ms = number_arg(argc, argv, 2, 400);
	path = argc > 3 ? argv[3] : "ledger";
	set_priority(PRIORITY_SCENE);
	play();
	join_actors(0);
	return 0;
}
