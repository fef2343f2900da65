// SPDX-License-Identifier: GPL-2.0
/*
 * shopd [SECONDS]: the demo. Its workers stall at cart_lock, but the cause is two locks away: the
 * flusher keeps journal_lock while it writes to a pipe that the archiver is slow to read.
 */
#include "workload.h"

#include <signal.h>
#include <sys/prctl.h>

#define WORKERS 12
#define PAGE 4096
#define SEPARATE __attribute__((noinline))

static pthread_mutex_t cart_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned long items, entries;
static int archive[2];

static SEPARATE void add_item(void)
{
	must(!pthread_mutex_lock(&cart_lock));
	items++;
	must(!pthread_mutex_unlock(&cart_lock));
}

static SEPARATE void append_entry(void)
{
	must(!pthread_mutex_lock(&journal_lock));
	entries++;
	must(!pthread_mutex_unlock(&journal_lock));
}

static SEPARATE void place_order(void)
{
	must(!pthread_mutex_lock(&cart_lock));
	append_entry();
	must(!pthread_mutex_unlock(&cart_lock));
}

static SEPARATE void flush_journal(void)
{
	static const char segment[PAGE];

	must(!pthread_mutex_lock(&journal_lock));
	must(write(archive[1], segment, sizeof(segment)) == sizeof(segment));
	must(!pthread_mutex_unlock(&journal_lock));
}

struct job {
	const char *name;
	void (*step)(void);
	long pause_ms;
};

static void *run_job(void *arg)
{
	const struct job *job = arg;

	prctl(PR_SET_NAME, job->name);
	for (;; sleep_ms(job->pause_ms))
		job->step();
	return NULL;
}

static void run_archiver(void)
{
	char segment[PAGE];

	prctl(PR_SET_NAME, "archiver");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(archive[1]);
	while (read(archive[0], segment, sizeof(segment)) > 0)
		sleep_ms(100);
	exit(0);
}

int main(int argc, char **argv)
{
	static struct job worker = { "worker", add_item, 2 },
			  checkout = { "checkout", place_order, 5 },
			  flusher = { "flusher", flush_journal, 40 };

	must(!pipe(archive) && fcntl(archive[1], F_SETPIPE_SZ, PAGE) > 0);
	if (!fork())
		run_archiver();
	for (int i = 0; i < WORKERS; i++)
		spawn(run_job, &worker);
	spawn(run_job, &checkout);
	spawn(run_job, &flusher);
	sleep_ms(number_arg(argc, argv, 1, 2) * 1000);
	return 0;
}
