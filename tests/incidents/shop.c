// SPDX-License-Identifier: GPL-2.0
/* A server whose workers need cart_lock for an instant. Each scenario has one slow holder of it. */
#include <arpa/inet.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "load.h"

#define PAGE 4096
#define INDEX_PAGES 256

static pthread_mutex_t cart_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned long items;
static int fd;

static NAMED void add_item(void)
{
	pthread_mutex_lock(&cart_lock);
	items++;
	pthread_mutex_unlock(&cart_lock);
}

static void start_workers(void)
{
	start_threads(WORKERS, "worker", add_item, 2);
}

static long long cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000000000LL + used.tv_nsec;
}

/* 20 ms of work, however long that takes. */
static NAMED void rebuild_index(void)
{
	long long until;

	pthread_mutex_lock(&cart_lock);
	until = cpu_ns() + 20000000;
	while (cpu_ns() < until)
		for (int i = 0; i < 100000; i++)
			items++;
	pthread_mutex_unlock(&cart_lock);
}

static void start_index(void)
{
	start_threads(1, "indexer", rebuild_index, 5);
	start_workers();
}

static NAMED void sync_journal(void)
{
	static const char entry[PAGE] = "order";

	pthread_mutex_lock(&cart_lock);
	for (int i = 0; i < 16; i++)
		must(write(fd, entry, sizeof(entry)) == sizeof(entry) && !fdatasync(fd));
	pthread_mutex_unlock(&cart_lock);
}

static void start_journal(void)
{
	fd = creat("journal", 0644);
	must(fd >= 0);
	start_threads(1, "flusher", sync_journal, 5);
	start_workers();
}

static NAMED void count_visits(volatile char *counters)
{
	pthread_mutex_lock(&cart_lock);
	for (long page = 0; page < INDEX_PAGES; page++)
		counters[page * PAGE]++;
	pthread_mutex_unlock(&cart_lock);
}

/* The eviction is slow too, but nobody waits for it. */
static void count_visits_cold(void)
{
	size_t size = (size_t)INDEX_PAGES * PAGE;
	char *counters;

	must(!fdatasync(fd) && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	counters = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	must(counters != MAP_FAILED && !madvise(counters, size, MADV_RANDOM));
	count_visits(counters);
	must(!munmap(counters, size));
}

static void start_counters(void)
{
	static const char page[PAGE];

	fd = open("counters", O_RDWR | O_CREAT, 0644);
	for (int i = 0; i < INDEX_PAGES; i++)
		must(write(fd, page, sizeof(page)) == sizeof(page));
	start_threads(1, "counter", count_visits_cold, 5);
	start_workers();
}

static NAMED void write_log(void)
{
	static const char lines[PAGE] = "sold\n";

	pthread_mutex_lock(&cart_lock);
	must(write(STDOUT_FILENO, lines, sizeof(lines)) == sizeof(lines));
	pthread_mutex_unlock(&cart_lock);
}

static void start_log(void)
{
	start_threads(1, "logger", write_log, 2);
	start_workers();
}

static void answer_slowly(void)
{
	char byte;

	must(read(fd, &byte, 1) == 1);
	sleep_ms(50);
	must(write(fd, &byte, 1) == 1);
}

static NAMED void fetch_price(void)
{
	char byte = '?';

	pthread_mutex_lock(&cart_lock);
	must(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1);
	pthread_mutex_unlock(&cart_lock);
}

/* Prints the backend's port. */
static void start_prices(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	must(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1));
	must(!getsockname(listener, (struct sockaddr *)&address, &size));
	must(!connect(client, (struct sockaddr *)&address, size));
	dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));

	fd = accept(listener, NULL, NULL);
	start_process("backend", answer_slowly, 0);
	must(!close(fd));
	fd = client;
	start_threads(1, "pricer", fetch_price, 5);
	start_workers();
}

static pthread_mutex_t *shared_lock;

static NAMED void read_catalog(void)
{
	pthread_mutex_lock(shared_lock);
	items++;
	pthread_mutex_unlock(shared_lock);
}

static NAMED void copy_catalog(void)
{
	pthread_mutex_lock(shared_lock);
	must(!raise(SIGSTOP));
	pthread_mutex_unlock(shared_lock);
}

static void continue_later(void)
{
	pid_t pid = waitpid(-1, NULL, WUNTRACED);

	must(pid > 0);
	sleep_ms(200);
	must(!kill(pid, SIGCONT));
}

static void start_backup(void)
{
	pthread_mutexattr_t shared;

	shared_lock = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(shared_lock != MAP_FAILED && !pthread_mutexattr_init(&shared));
	must(!pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED));
	must(!pthread_mutex_init(shared_lock, &shared));
	start_process("backup", copy_catalog, 5);
	start_threads(1, "operator", continue_later, 0);
	start_threads(WORKERS, "worker", read_catalog, 2);
}

static pthread_barrier_t meeting;

static NAMED void place_order(void)
{
	pthread_mutex_lock(&cart_lock);
	pthread_barrier_wait(&meeting);
	pthread_mutex_lock(&stock_lock);
}

static NAMED void return_order(void)
{
	pthread_mutex_lock(&stock_lock);
	pthread_barrier_wait(&meeting);
	pthread_mutex_lock(&cart_lock);
}

static void start_orders(void)
{
	must(!pthread_barrier_init(&meeting, NULL, 2));
	start_workers();
	start_threads(1, "checkout", place_order, 0);
	start_threads(1, "refund", return_order, 0);
}

/* It holds the lock across the fork, and then lives on in the parent, holding nothing. */
static NAMED void audit_cart(void)
{
	pthread_mutex_lock(&cart_lock);
	pthread_barrier_wait(&meeting);
	pthread_barrier_wait(&meeting);
	pthread_mutex_unlock(&cart_lock);
	pause();
}

static void start_fork(void)
{
	must(!pthread_barrier_init(&meeting, NULL, 2));
	start_threads(1, "auditor", audit_cart, 0);
	pthread_barrier_wait(&meeting);
	start_process("child", add_item, 0);
	pthread_barrier_wait(&meeting);
}

static atomic_int latch;

static NAMED void page_lock(void)
{
	while (atomic_exchange(&latch, 1))
		sched_yield();
}

static NAMED void read_page(void)
{
	page_lock();
	latch = 0;
}

static NAMED void evict_page(void)
{
	page_lock();
	sleep_ms(5);
	latch = 0;
}

static void start_yield(void)
{
	start_threads(1, "evictor", evict_page, 0);
	start_threads(WORKERS, "reader", read_page, 1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "index", start_index },	{ "journal", start_journal },
		{ "counters", start_counters }, { "log", start_log },
		{ "prices", start_prices },	{ "backup", start_backup },
		{ "orders", start_orders },	{ "fork", start_fork },
		{ "yield", start_yield },	{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
