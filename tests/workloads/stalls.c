// SPDX-License-Identifier: GPL-2.0
/*
 * stalls WORKERS GAP_MS [CAUSE:MS]...: workers meet lightly at cart_lock all along. After each gap,
 * "keeper" holds it for MS milliseconds of one cause, and measures the time of day too.
 */
#include "scene.h"

static pthread_mutex_t cart_lock = PTHREAD_MUTEX_INITIALIZER,
		       stock_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile bool is_over;
static int ends[2], journal;
static char **plan;
static long gap_ms, ms;

NAMED void add_item(void)
{
	pthread_mutex_lock(&cart_lock);
	usleep(100);
	pthread_mutex_unlock(&cart_lock);
	keep_frame();
}

static void work(void)
{
	while (!is_over) {
		add_item();
		usleep(nr_actors * 200 + gettid() % 7 * 300);
	}
}

NAMED void take_nap(void)
{
	sleep_ms(ms);
}

NAMED void crunch_numbers(void)
{
	burn_ms(ms);
}

static void answer_late(void)
{
	sleep_ms(ms);
	must(write(ends[1], "!", 1) == 1);
}

NAMED void ask_archiver(void)
{
	char answer;

	start_thread("archiver", answer_late);
	must(read(ends[0], &answer, 1) == 1);
}

NAMED void sync_journal(void)
{
	for (long long end = now_ns() + ms * NS_PER_MS; now_ns() < end;)
		must(write(journal, "entry", 5) == 5 && !fdatasync(journal));
}

NAMED void restock(void)
{
	pthread_mutex_lock(&stock_lock);
	pthread_mutex_lock(&cart_lock);
	keep_frame();
}

NAMED void reserve_stock(void)
{
	start_until("restocker", restock, SYS_futex);
	pthread_mutex_lock(&stock_lock);
	keep_frame();
}

static const struct {
	const char *name;
	void (*hold)(void);
} causes[] = { { "sleep:", take_nap },
	       { "running:", crunch_numbers },
	       { "pipe:", ask_archiver },
	       { "disk:", sync_journal },
	       { "deadlock:", reserve_stock } };

static long long time_of_day(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void stall(const char *step)
{
	size_t i = 0;
	long long start;

	while (strncmp(step, causes[i].name, strlen(causes[i].name)) != 0)
		must(++i < ARRAY_SIZE(causes));
	ms = strtol(step + strlen(causes[i].name), NULL, 10);
	pthread_mutex_lock(&cart_lock);
	start = now_ns();
	measure("begin", step, start - time_of_day());
	causes[i].hold();
	pthread_mutex_unlock(&cart_lock);
	measure("stall", step, start);
}

static void keep(void)
{
	for (sleep_ms(gap_ms); *plan; sleep_ms(gap_ms))
		stall(*plan++);
	is_over = true;
}

int main(int argc, char **argv)
{
	must(argc > 2 && !pipe(ends));
	journal = open(getenv("JOURNAL") ?: "/dev/null", O_WRONLY | O_CREAT, 0600);
	gap_ms = number_arg(argc, argv, 2, 0);
	plan = argv + 3;
	set_priority(PRIORITY_SCENE);
	for (long i = number_arg(argc, argv, 1, 0); i; i--)
		start_thread(getenv("WORKER") ?: "worker", work);
	pass_gate();
	must(!pthread_join(start_thread("keeper", keep)->thread, NULL));
	return 0;
}
