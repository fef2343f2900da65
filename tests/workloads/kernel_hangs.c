// SPDX-License-Identifier: GPL-2.0
/*
 * kernel_hangs SCENE FILE: threads hang in the kernel, one after another, because FILE cannot be
 * written for now. It prints the id and name of each, and lingers. They end once FILE can be.
 *
 * On a frozen file system:
 *   write    three threads named "waiter" write to it
 *   mapping  "holder" stores to a mapping of it, and so sleeps with that mapping's lock; "changer"
 *            waits for that in mprotect(), with the mmap_lock; three "waiter"s want the mmap_lock
 * On a disk that has stalled:
 *   read     "waiter" reads a page that is not in memory
 *   flush    "flusher" waits for a page to be written; "holder" waits for the same, with the page
 *            locked; "waiter" wants to write to it
 */
#include "workload.h"

#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define NAMED __attribute__((noinline))
#define PAGE 4096
#define SMALL_STACK 65536
#define MAX_ACTORS 5

struct actor {
	const char *name;
	void (*act)(void);
	sem_t cue;
	volatile int tid;
};

struct scene {
	const char *name;
	struct actor actors[MAX_ACTORS];
};

static char buffer[PAGE];
static char *mapping;
static int fd;

static NAMED void write_page(void)
{
	must(pwrite(fd, buffer, PAGE, 0) == PAGE);
}

static NAMED void read_page(void)
{
	must(pread(fd, buffer, PAGE, 0) == PAGE);
}

static NAMED void flush_page(void)
{
	write_page();
	must(!fdatasync(fd));
}

static NAMED void store_byte(void)
{
	*(volatile char *)mapping = 1;
}

static NAMED void protect_mapping(void)
{
	must(!mprotect(mapping, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
}

static NAMED void map_memory(void)
{
	must(mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

#define ACTOR(its_name, its_act)                 \
	{                                        \
		.name = its_name, .act = its_act \
	}
#define THREE(name, act) ACTOR(name, act), ACTOR(name, act), ACTOR(name, act)

static struct scene scenes[] = {
	{ "write", { THREE("waiter", write_page) } },
	{ "mapping",
	  { ACTOR("holder", store_byte), ACTOR("changer", protect_mapping),
	    THREE("waiter", map_memory) } },
	{ "read", { ACTOR("waiter", read_page) } },
	{ "flush",
	  { ACTOR("flusher", flush_page), ACTOR("holder", flush_page),
	    ACTOR("waiter", write_page) } },
};

static void *run_actor(void *arg)
{
	struct actor *actor = arg;
	long long start;

	prctl(PR_SET_NAME, actor->name);
	actor->tid = gettid();
	must(!sem_wait(&actor->cue));
	start = now_ns();
	actor->act();
	measure("wait", actor->name, start);
	return NULL;
}

/* Its state, and its count of switches. */
static int read_blocked(int tid, long *switches)
{
	char path[64], text[PAGE] = "";
	const char *count;
	int status;

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", tid);
	status = open(path, O_RDONLY);
	must(status >= 0 && read(status, text, sizeof(text) - 1) > 0 && !close(status));
	count = strstr(text, "\nvoluntary_ctxt_switches:");
	*switches = count ? strtol(strchr(count, ':') + 1, NULL, 10) : 0;
	return strstr(text, "State:\tD") != NULL;
}

/* On its way it may block for a moment elsewhere. */
static void await_hang(int tid)
{
	long before, after;

	for (;;) {
		int was_blocked = read_blocked(tid, &before);

		sleep_ms(30);
		if (read_blocked(tid, &after) && was_blocked && before == after)
			return;
	}
}

int main(int argc, char **argv)
{
	struct actor *actors = NULL;
	pthread_attr_t small;
	pthread_t thread;
	int nr;

	for (size_t i = 0; argc > 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name))
			actors = scenes[i].actors;
	}
	must(actors && (fd = open(argv[2], O_RDWR)) >= 0);
	must(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, SMALL_STACK));
	for (nr = 0; nr < MAX_ACTORS && actors[nr].name; nr++) {
		must(!sem_init(&actors[nr].cue, 0, 0) &&
		     !pthread_create(&thread, &small, run_actor, &actors[nr]));
		await_call(&actors[nr].tid, SYS_futex);
		dprintf(STDOUT_FILENO, "%d %s\n", actors[nr].tid, actors[nr].name);
	}
	/* Once the mmap_lock is taken, a fault of ours might wait for it. */
	must(!mlockall(MCL_CURRENT));
	mapping = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	must(mapping != MAP_FAILED);
	for (int i = 0; i < nr; i++) {
		must(!sem_post(&actors[i].cue));
		await_hang(actors[i].tid);
	}
	linger();
	return 0;
}
