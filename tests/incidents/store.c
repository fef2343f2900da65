// SPDX-License-Identifier: GPL-2.0
/* A server whose workers are held up inside the kernel. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "load.h"

#define HEAP_SIZE (1UL << 30)
#define BUFFER_SIZE 65536
#define DESCRIPTORS 16000

static pthread_mutex_t accept_lock = PTHREAD_MUTEX_INITIALIZER;
static int fd, connections;

static NAMED void map_buffer(void)
{
	char *buffer =
		mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(buffer != MAP_FAILED);
	buffer[0] = 1;
	must(!munmap(buffer, BUFFER_SIZE));
}

/* Small pages, each of which a reader of smaps must visit. */
static void start_heap(void)
{
	char *heap =
		mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(heap != MAP_FAILED);
	madvise(heap, HEAP_SIZE, MADV_NOHUGEPAGE);
	memset(heap, 1, HEAP_SIZE);
	start_threads(WORKERS, "worker", map_buffer, 2);
}

static NAMED void update_header(void)
{
	must(pwrite(fd, "header", 6, 0) == 6);
}

static void start_table(void)
{
	fd = open("table", O_WRONLY | O_CREAT, 0644);
	must(fd >= 0);
	start_threads(WORKERS, "worker", update_header, 10);
}

/* The table of descriptors doubles when it is full, and with threads that takes a grace period. */
static NAMED void open_connection(void)
{
	if (__atomic_add_fetch(&connections, 1, __ATOMIC_RELAXED) < DESCRIPTORS)
		must(dup(STDERR_FILENO) >= 0);
	else
		pause();
}

static NAMED void accept_connection(void)
{
	if (__atomic_load_n(&connections, __ATOMIC_RELAXED) >= DESCRIPTORS - 2 * WORKERS)
		pause();
	pthread_mutex_lock(&accept_lock);
	open_connection();
	pthread_mutex_unlock(&accept_lock);
}

static void allow_connections(void)
{
	struct rlimit limit = { DESCRIPTORS + 64, DESCRIPTORS + 64 };

	must(!setrlimit(RLIMIT_NOFILE, &limit));
}

static void start_accept(void)
{
	allow_connections();
	start_threads(WORKERS, "worker", accept_connection, 1);
}

static void start_open(void)
{
	allow_connections();
	start_threads(WORKERS, "worker", open_connection, 1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "heap", start_heap },
		{ "table", start_table },
		{ "accept", start_accept },
		{ "open", start_open },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
