// SPDX-License-Identifier: GPL-2.0
/*
 * Just enough of PostgreSQL's symbols to be traced as a server, with the traits of builds that
 * Debian 12 lacks:
 *
 *   14 to 16   lists of waiters end in INT_MAX, and a sleeper has its lock in no register
 *   17         a try-lock goes through ProcSleep()
 *   18         LWLockRelease() is inlined into LWLockReleaseAll()
 *   19         a buffer has a lock of its own kind, and PGPROC has its flags elsewhere
 *   LTO        PGSemaphoreLock() is inlined
 *
 * One thread waits 100 ms to share an LWLock, which the other lets go as after an error. Then come
 * three try-locks and one wait of 100 ms for a heavyweight lock.
 *
 * With an argument it is version 19. Then come two more waits of 100 ms, each for a buffer of its
 * own, and a sleep on the semaphore that is for no lock.
 */
#include "workload.h"

#include <limits.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#define TRANCHE 3
#define WAIT_EVENT (0x01000000U | TRANCHE)
#define SHARED_BUFFER_EVENT 0x04000002U
#define SHARE_EXCLUSIVE_BUFFER_EVENT 0x04000003U
#define GROUP_UPDATE_EVENT 0x08000020U
#define HAS_WAITERS (1ULL << 32)
#define EXCLUSIVE 0
#define SHARED 1
#define WAIT_MS 100

/* Keeps functions apart, and their arguments, which only the probes read, in their registers. */
#ifdef __clang__
#define PROBED __attribute__((noinline, used))
#else
#define PROBED __attribute__((noipa, used))
#endif
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

struct lwlock {
	uint16_t tranche;
	uint32_t state, head, tail;
	char padding[112];
};

struct proc {
	char before[0x5e];
	uint8_t waiting, wait_mode;
	uint32_t next, previous, after[64];
	uint32_t flags_of_19, links_of_19[4];
};

struct buffer {
	char tag[24];
	volatile uint64_t state;
	char rest[32];
};

struct local_lock {
	uint32_t ids[3];
	uint16_t more_id;
	uint8_t type, method;
	uint32_t mode;
};

static const char version[] __attribute__((used)) = "postgres (PostgreSQL) 17";
static struct lwlock locks[TRANCHE + 2] = { [TRANCHE] = { TRANCHE, 1, INT_MAX, INT_MAX, "" } };
static struct proc proc = { "", 1, SHARED, INT_MAX, INT_MAX, { 0 }, 0, { 0 } };
static struct buffer buffers[4];
static volatile uint32_t wait_event;
static volatile int waiter_tid;
static sem_t semaphore;

struct lwlock *MainLWLockArray = locks;
struct proc *MyProc = &proc;
volatile uint32_t *my_wait_event_info = &wait_event;
struct buffer *BufferDescriptors = buffers;
int NBuffers = 4;
void *MyLatch;
const char *debug_query_string;

static PROBED void PGSemaphoreLock(sem_t *sem)
{
	while (sem_wait(sem) < 0 && errno == EINTR)
		;
}

static PROBED void PGSemaphoreUnlock(sem_t *sem)
{
	KEEP(sem_post(sem));
}

#define SLEEPER(name)                                          \
	static PROBED void name(struct lwlock *lock, int mode) \
	{                                                      \
		KEEP(lock);                                    \
		if (mode == EXCLUSIVE)                         \
			return;                                \
		wait_event = WAIT_EVENT;                       \
		must(!sem_wait(&semaphore));                   \
		wait_event = 0;                                \
	}

SLEEPER(LWLockAcquire)
SLEEPER(LWLockAcquireOrWait)
SLEEPER(LWLockWaitForVar)

#define IDLER(name)                          \
	static PROBED void name(void *thing) \
	{                                    \
		KEEP(thing);                 \
	}

IDLER(LWLockConditionalAcquire)
IDLER(RemoveFromWaitQueue)
IDLER(SetLatch)

static PROBED void LWLockReleaseInternal(struct lwlock *lock)
{
	KEEP(lock);
	if (wait_event)
		PGSemaphoreUnlock(&semaphore);
}

static PROBED void LWLockReleaseDisowned(struct lwlock *lock)
{
	LWLockReleaseInternal(lock);
}

static PROBED void LWLockRelease(struct lwlock *lock)
{
	LWLockReleaseInternal(lock);
	KEEP(0);
}

static PROBED void LWLockReleaseAll(void)
{
	LWLockReleaseInternal(&locks[TRANCHE]);
	KEEP(0);
}

static PROBED void ProcSleep(const struct local_lock *lock, const void *table, bool dont_wait)
{
	KEEP(lock);
	KEEP(table);
	if (!dont_wait)
		sleep_ms(WAIT_MS);
}

static PROBED void LockAcquireExtended(bool dont_wait)
{
	static const struct local_lock lock = { { 1, 2, 3 }, 4, 5, 1, 7 };

	ProcSleep(&lock, NULL, dont_wait);
	KEEP(0);
}

static PROBED void BufferLockAcquire(struct buffer *buffer, uint32_t event)
{
	buffer->state = HAS_WAITERS;
	wait_event = event;
	PGSemaphoreLock(&semaphore);
	wait_event = 0;
	buffer->state = 0;
}

static PROBED void LockBufferInternal(struct buffer *buffer, uint32_t event)
{
	BufferLockAcquire(buffer, event);
	KEEP(0);
}

static PROBED void UnlockBuffer(void)
{
	PGSemaphoreUnlock(&semaphore);
	KEEP(0);
}

static PROBED void read_page(uint32_t event)
{
	LockBufferInternal(&buffers[event % 4], event);
	KEEP(0);
}

static void *read_pages(void *event)
{
	long long start = now_ns();

	waiter_tid = gettid();
	read_page((uintptr_t)event);
	measure("wait", (uintptr_t)event == SHARED_BUFFER_EVENT ? "shared" : "other", start);
	return NULL;
}

static PROBED void change_page(uintptr_t event)
{
	pthread_t waiter;

	waiter_tid = 0;
	waiter = spawn(read_pages, (void *)event);
	await_call(&waiter_tid, SYS_futex);
	sleep_ms(WAIT_MS);
	UnlockBuffer();
	must(!pthread_join(waiter, NULL));
}

static void *share(void *unused)
{
	long long start = now_ns();

	waiter_tid = gettid();
	LWLockAcquire(&locks[TRANCHE], SHARED);
	measure("wait", "lwlock", start);
	LWLockRelease(&locks[TRANCHE]);
	return unused;
}

int main(int argc, char **argv __attribute__((unused)))
{
	pthread_t waiter;
	long long start;

	if (argc > 1)
		proc = (struct proc){ .flags_of_19 = SHARED << 8 | 1, .links_of_19 = { ~0U, ~0U } };
	must(!sem_init(&semaphore, 0, 0));
	LWLockAcquire(&locks[TRANCHE], EXCLUSIVE);
	waiter = spawn(share, NULL);
	await_call(&waiter_tid, SYS_futex);
	sleep_ms(WAIT_MS);
	LWLockReleaseAll();
	must(!pthread_join(waiter, NULL));

	for (int i = 0; i < 3; i++)
		LockAcquireExtended(true);
	start = now_ns();
	LockAcquireExtended(false);
	measure("wait", "heavyweight", start);
	if (argc > 1) {
		change_page(SHARED_BUFFER_EVENT);
		change_page(SHARE_EXCLUSIVE_BUFFER_EVENT);
		change_page(GROUP_UPDATE_EVENT);
	}
	return 0;
}
