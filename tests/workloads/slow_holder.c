// SPDX-License-Identifier: GPL-2.0
/*
 * slow_holder CAUSE [ROUNDS [MS]]: in each round, "waiter" waits in take_order() for a mutex, while
 * "holder" spends about MS milliseconds on one thing. See causes[] for those.
 *
 * The mutex is order_lock, or one in shared memory if the holder is a process of its own. That
 * process joins the cgroup whose directory CGROUP names. Files are made in the working directory.
 */
#include "scene.h"

#include <arpa/inet.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MIB (1L << 20)
#define TABLE_BYTES (4 * MIB)
#define CACHE_BYTES (16 * MIB)
#define CACHE_MAPPINGS 128
#define HEAP_BYTES (14 * MIB)

struct cause {
	const char *name;
	void (*hold)(void);
	void (*prepare)(void);	   /* before any actor starts */
	void (*before_hold)(void); /* by the holder, without the lock */
	void (*before_wait)(void); /* by the waiter */
	const char *peer_name;
	void (*peer)(void); /* begins when hold() does */
	bool holder_is_process, peer_is_process;
	void (*after_hold)(void);
};

static struct stage {
	pthread_mutex_t lock;
	sem_t round_begins, lock_is_held, waiter_is_done, peer_begins, peer_is_done;
	volatile int holder_tid, waiter_tid, hog_runs;
} * stage;

static pthread_mutex_t order_lock = PTHREAD_MUTEX_INITIALIZER, *lock = &order_lock;
static const struct cause *cause;
static long rounds, ms;
static int file, ends[2];
static char *mapped, block[PAGE];

static void await_post(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

NAMED void crunch_numbers(void)
{
	burn_ms(ms);
}

NAMED void take_nap(void)
{
	sleep_ms(ms);
}

static void blink_and_crunch(void)
{
	sleep_ms(1);
	crunch_numbers();
}

static void crunch_and_nap(void)
{
	long long start = now_ns();

	crunch_numbers();
	measure("hold", "running", start);
	start = now_ns();
	take_nap();
	measure("hold", "sleep", start);
}

/* The hog and its victim have the last CPU, and the other actors are kept off it. */
static int hogged_cpu;

static void reserve_cpu(void)
{
	cpu_set_t cpus;

	must(!sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) > 1);
	for (hogged_cpu = CPU_SETSIZE - 1; !CPU_ISSET(hogged_cpu, &cpus); hogged_cpu--)
		;
	CPU_CLR(hogged_cpu, &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

static void become_victim(void)
{
	move_to_cpu(hogged_cpu);
	set_priority(PRIORITY_VICTIM);
}

static void hog_cpu(void)
{
	/* So that the holder is past the call that woke us. */
	sleep_ms(1);
	move_to_cpu(hogged_cpu);
	stage->hog_runs = 1;
	burn_ms(ms);
}

NAMED void update_index(void)
{
	/* The hog takes this CPU before it says so. */
	while (!stage->hog_runs)
		;
	stage->hog_runs = 0;
}

static void await_hog(void)
{
	while (!stage->hog_runs)
		usleep(POLL_US);
	stage->hog_runs = 0;
}

static void open_journal(void)
{
	file = open("journal", O_RDWR | O_CREAT, 0600);
	must(file >= 0 && write(file, block, PAGE) == PAGE && !fsync(file));
}

NAMED void sync_journal(void)
{
	long long end = now_ns() + ms * NS_PER_MS;

	while (now_ns() < end)
		must(pwrite(file, block, PAGE, 0) == PAGE && !fdatasync(file));
}

static void map_table(void)
{
	file = open("table", O_RDWR | O_CREAT, 0600);
	for (long at = 0; at < TABLE_BYTES; at += PAGE)
		must(file >= 0 && write(file, block, PAGE) == PAGE);
	mapped = mmap(NULL, TABLE_BYTES, PROT_READ, MAP_SHARED, file, 0);
	must(!fsync(file) && mapped != MAP_FAILED && !madvise(mapped, TABLE_BYTES, MADV_RANDOM));
}

static void evict_table(void)
{
	must(!madvise(mapped, TABLE_BYTES, MADV_DONTNEED) &&
	     !posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
}

NAMED void scan_table(void)
{
	long long end = now_ns() + ms * NS_PER_MS;

	for (long at = 0; at < TABLE_BYTES && now_ns() < end; at += PAGE)
		(void)*(volatile char *)(mapped + at);
}

static struct missing_page missing;

static void make_missing_page(void)
{
	missing_page__init(&missing);
}

static void drop_page(void)
{
	must(!madvise(missing.address, PAGE, MADV_DONTNEED));
}

NAMED void touch_page(void)
{
	(void)*(volatile char *)missing.address;
}

static void fill_page(void)
{
	missing_page__await_fault(&missing);
	sleep_ms(ms);
	missing_page__fill(&missing);
}

/*
 * The cache and the heap do not both fit in the cgroup. Each page of the cache is mapped many
 * times, so that to reclaim it takes far longer than to hand it out again.
 */
static void fill_cache(void)
{
	static char *views[CACHE_MAPPINGS];

	if (mapped) {
		must(!munmap(mapped, HEAP_BYTES));
	} else {
		file = open("cache", O_RDWR | O_CREAT, 0600);
		must(file >= 0 && !ftruncate(file, CACHE_BYTES));
	}
	for (int i = 0; i < CACHE_MAPPINGS; i++) {
		if (!views[i])
			views[i] = mmap(NULL, CACHE_BYTES, PROT_READ, MAP_SHARED, file, 0);
		/* Without reading ahead, the pages are small ones. */
		must(views[i] != MAP_FAILED && !madvise(views[i], CACHE_BYTES, MADV_RANDOM) &&
		     !madvise(views[i], CACHE_BYTES, MADV_POPULATE_READ));
	}
	mapped = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(mapped != MAP_FAILED);
}

NAMED void grow_heap(void)
{
	for (long at = 0; at < HEAP_BYTES; at += PAGE)
		*(volatile char *)(mapped + at) = 1;
}

/* Leaves the client's end in ends[0], and the server's in ends[1]. */
static void connect_ends(struct sockaddr *address, socklen_t size)
{
	int listener = socket(address->sa_family, SOCK_STREAM, 0);

	ends[0] = socket(address->sa_family, SOCK_STREAM, 0);
	must(listener >= 0 && ends[0] >= 0 && !bind(listener, address, size) &&
	     !listen(listener, 1) && !getsockname(listener, address, &size) &&
	     !connect(ends[0], address, size));
	ends[1] = accept(listener, NULL, NULL);
	must(ends[1] >= 0 && !close(listener));
}

static void connect_tcp(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };

	connect_ends((struct sockaddr *)&address, sizeof(address));
	dprintf(STDOUT_FILENO, "%d port\n", ntohs(address.sin_port));
}

static void connect_unix(void)
{
	struct sockaddr_un address = { AF_UNIX, "server.socket" };

	connect_ends((struct sockaddr *)&address, sizeof(address));
}

NAMED void fetch_reply(void)
{
	must(recv(ends[0], block, 1, 0) == 1);
}

static void send_reply(void)
{
	sleep_ms(ms);
	must(send(ends[1], "!", 1, 0) == 1);
}

static void fill_pipe(void)
{
	must(!pipe(ends));
	for (int room = fcntl(ends[1], F_GETPIPE_SZ); room > 0; room -= PAGE)
		must(write(ends[1], block, PAGE) == PAGE);
}

NAMED void write_log(void)
{
	must(write(ends[1], block, PAGE) == PAGE);
}

static void read_log(void)
{
	sleep_ms(ms);
	must(read(ends[0], block, PAGE) == PAGE);
}

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_grew = PTHREAD_COND_INITIALIZER;
static int queued;

NAMED void await_item(void)
{
	pthread_mutex_lock(&queue_lock);
	while (!queued)
		pthread_cond_wait(&queue_grew, &queue_lock);
	queued--;
	pthread_mutex_unlock(&queue_lock);
}

static void produce_item(void)
{
	sleep_ms(ms);
	pthread_mutex_lock(&queue_lock);
	queued++;
	pthread_mutex_unlock(&queue_lock);
	pthread_cond_signal(&queue_grew);
}

NAMED void stop_here(void)
{
	must(!kill(getpid(), SIGSTOP));
}

static void continue_holder(void)
{
	siginfo_t stop;

	must(!waitid(P_PID, stage->holder_tid, &stop, WSTOPPED));
	sleep_ms(ms);
	must(!kill(stage->holder_tid, SIGCONT));
}

static sigset_t awaited;

static void block_signal(void)
{
	must(!sigemptyset(&awaited) && !sigaddset(&awaited, SIGUSR1) &&
	     !sigprocmask(SIG_BLOCK, &awaited, NULL));
}

NAMED void await_signal(void)
{
	must(sigwaitinfo(&awaited, NULL) == SIGUSR1);
}

static void send_signal(void)
{
	sleep_ms(ms);
	must(!tgkill(getpid(), stage->holder_tid, SIGUSR1));
}

static const struct cause causes[] = {
	{ "running", .hold = crunch_numbers },
	{ "sleep", .hold = take_nap },
	{ "running-on", crunch_numbers, .after_hold = crunch_numbers },
	{ "running-again", crunch_numbers, .after_hold = blink_and_crunch },
	{ "half", .hold = crunch_and_nap },
	{ "running-process", crunch_numbers, .holder_is_process = true },
	{ "sleep-process", take_nap, .holder_is_process = true },
	{ "runqueue", update_index, reserve_cpu, become_victim, .peer_name = "hog", hog_cpu },
	{ "wakeup", await_hog, reserve_cpu, .before_wait = become_victim, "hog", hog_cpu },
	{ "disk", sync_journal, open_journal, .holder_is_process = true },
	{ "mapped-file", scan_table, map_table, .before_hold = evict_table,
	  .holder_is_process = true },
	{ "userfaultfd", touch_page, make_missing_page, drop_page, .peer_name = "pager",
	  fill_page },
	{ "memory", grow_heap, .before_hold = fill_cache, .holder_is_process = true },
	{ "tcp", fetch_reply, connect_tcp, .peer_name = "server", send_reply,
	  .peer_is_process = true },
	{ "unix", fetch_reply, connect_unix, .peer_name = "server", send_reply,
	  .peer_is_process = true },
	{ "pipe", write_log, fill_pipe, .peer_name = "log_reader", read_log,
	  .peer_is_process = true },
	{ "condition", await_item, .peer_name = "producer", produce_item },
	{ "stopped", stop_here, .peer_name = "debugger", continue_holder,
	  .holder_is_process = true },
	{ "signal", await_signal, block_signal, .peer_name = "signaller", send_signal },
};

static void join_cgroup(const char *directory)
{
	char path[PAGE];
	int fd;

	/* A quota does not bind a real-time task. */
	if (cause->hold == crunch_numbers)
		set_priority(PRIORITY_ORDINARY);
	snprintf(path, sizeof(path), "%s/cgroup.procs", directory);
	fd = open(path, O_WRONLY);
	must(fd >= 0 && write(fd, "0", 1) == 1 && !close(fd));
}

NAMED void run_holder(void)
{
	const char *cgroup = getenv("CGROUP");

	stage->holder_tid = gettid();
	if (cgroup && cause->holder_is_process)
		join_cgroup(cgroup);
	for (long i = 0; i < rounds; i++) {
		await_post(&stage->round_begins);
		if (cause->before_hold)
			cause->before_hold();
		stage->waiter_tid = 0;
		pthread_mutex_lock(lock);
		sem_post(&stage->lock_is_held);
		await_call(&stage->waiter_tid, SYS_futex);
		sem_post(&stage->peer_begins);
		cause->hold();
		pthread_mutex_unlock(lock);
		if (cause->after_hold)
			cause->after_hold();
	}
}

NAMED void take_order(void)
{
	long long start, waited;

	stage->waiter_tid = gettid();
	start = now_ns();
	pthread_mutex_lock(lock);
	waited = now_ns() - start;
	pthread_mutex_unlock(lock);
	measure_wait(cause->name, waited);
}

NAMED void run_waiter(void)
{
	if (cause->before_wait)
		cause->before_wait();
	for (long i = 0; i < rounds; i++) {
		await_post(&stage->lock_is_held);
		take_order();
		sem_post(&stage->waiter_is_done);
	}
}

static void run_peer(void)
{
	for (long i = 0; i < rounds; i++) {
		await_post(&stage->peer_begins);
		cause->peer();
		sem_post(&stage->peer_is_done);
	}
}

static void set_stage(void)
{
	pthread_mutexattr_t shared;

	stage = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(stage != MAP_FAILED);
	must(!sem_init(&stage->round_begins, 1, 0) && !sem_init(&stage->lock_is_held, 1, 0) &&
	     !sem_init(&stage->waiter_is_done, 1, 0) && !sem_init(&stage->peer_begins, 1, 0) &&
	     !sem_init(&stage->peer_is_done, 1, 0));
	must(!pthread_mutexattr_init(&shared) &&
	     !pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) &&
	     !pthread_mutex_init(&stage->lock, &shared));
	if (cause->holder_is_process)
		lock = &stage->lock;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(causes); i++) {
		if (!strcmp(argv[1], causes[i].name))
			cause = &causes[i];
	}
	must(cause);
	rounds = number_arg(argc, argv, 2, 3);
	ms = number_arg(argc, argv, 3, 150);
	set_priority(PRIORITY_SCENE);
	set_stage();
	if (cause->prepare)
		cause->prepare();

	/* Processes first, while there is one thread to fork. */
	if (cause->peer_is_process)
		start_process(cause->peer_name, run_peer);
	(cause->holder_is_process ? start_process : start_thread)("holder", run_holder);
	if (cause->peer && !cause->peer_is_process)
		start_thread(cause->peer_name, run_peer);
	start_thread("waiter", run_waiter);
	pass_gate();
	for (long i = 0; i < rounds; i++) {
		sem_post(&stage->round_begins);
		await_post(&stage->waiter_is_done);
		if (cause->peer)
			await_post(&stage->peer_is_done);
	}
	join_actors(0);
	return 0;
}
