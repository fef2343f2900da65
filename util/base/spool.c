// SPDX-License-Identifier: GPL-2.0
/*
 * A write to a full pipe or a stopped terminal blocks, and it is the writing thread that reads the
 * signals and the clock. The probes would stay for as long as the reader pleases. O_NONBLOCK is no
 * way out: other processes share the flag, and stdio and curses cannot resume a write.
 *
 * So a thread watches the outputs. If one is full when the trace must end, it puts a file in memory
 * behind the same descriptor and interrupts the write, which the kernel restarts on that file. The
 * trace ends as usual, and the backlog goes to the reader when nothing else is left to do.
 *
 * A reader gets every byte in order, unless a signal has come and it takes none for PATIENCE_NS.
 */
#include "base/spool.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#define TICK_US 250000
#define PATIENCE_NS NSEC_PER_SEC

/* Descriptors of one pipe or terminal share one, which keeps their bytes in order. */
struct backlog {
	struct stat id;
	int reader, memory;
	bool has_stderr;
};

static struct {
	pthread_mutex_t lock;
	pthread_t writer, watcher;
	bool is_started;
	bool is_hurried;
	u64_vec fds;
	VEC(struct backlog) backlogs;
	bool (*must_end)(const void *context);
	const void *context;
} spool = { .lock = PTHREAD_MUTEX_INITIALIZER };

void spool__watch(int fd)
{
	pthread_mutex_lock(&spool.lock);
	vec__push(&spool.fds, fd);
	pthread_mutex_unlock(&spool.lock);
}

void spool__forget(int fd)
{
	pthread_mutex_lock(&spool.lock);
	for (size_t i = spool.fds.nr; i--;) {
		if (spool.fds.at[i] == (u64)fd)
			spool.fds.at[i] = spool.fds.at[--spool.fds.nr];
	}
	pthread_mutex_unlock(&spool.lock);
}

void spool__set_condition(bool (*must_end)(const void *context), const void *context)
{
	pthread_mutex_lock(&spool.lock);
	spool.must_end = must_end;
	spool.context = context;
	pthread_mutex_unlock(&spool.lock);
}

void spool__hurry(void)
{
	__atomic_store_n(&spool.is_hurried, true, __ATOMIC_RELAXED);
}

static bool has_signal(void)
{
	sigset_t pending;

	sigpending(&pending);
	return __atomic_load_n(&spool.is_hurried, __ATOMIC_RELAXED) ||
	       sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

static bool is_full(int fd)
{
	return !poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0);
}

/* If we were started without that output, its number may now be anything's. */
static bool is_stream(int fd, struct stat *id)
{
	return !fstat(fd, id) &&
	       (S_ISFIFO(id->st_mode) || S_ISSOCK(id->st_mode) || S_ISCHR(id->st_mode));
}

static void divert(int fd, const struct stat *id)
{
	struct backlog backlog = { .id = *id,
				   .reader = fcntl(fd, F_DUPFD_CLOEXEC, 3),
				   .memory = memfd_create("backlog", MFD_CLOEXEC) };
	struct stat other;

	if (backlog.reader < 0 || backlog.memory < 0) {
		close(backlog.reader);
		close(backlog.memory);
		return;
	}
	vec__for_each(each, &spool.fds) {
		if (!fstat(*each, &other) && same_file(&other, id)) {
			dup3(backlog.memory, *each, O_CLOEXEC);
			backlog.has_stderr |= *each == STDERR_FILENO;
		}
	}
	vec__push(&spool.backlogs, backlog);
	pthread_kill(spool.writer, SIGURG);
}

static void *watch(void *arg)
{
	for (;;) {
		struct stat id;

		usleep(TICK_US);
		pthread_mutex_lock(&spool.lock);
		vec__for_each(fd, &spool.fds) {
			if (is_full(*fd) && is_stream(*fd, &id) &&
			    (has_signal() || (spool.must_end && spool.must_end(spool.context))))
				divert(*fd, &id);
		}
		pthread_mutex_unlock(&spool.lock);
	}
	return arg;
}

static void do_nothing(int number __maybe_unused)
{
}

static void be_interrupted_by(int number, int flags)
{
	sigset_t set;

	sigaction(number, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = flags }, NULL);
	sigemptyset(&set);
	sigaddset(&set, number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

int spool__start(void)
{
	sigset_t all, before;
	int err;

	if (spool.is_started)
		return 0;
	spool__watch(STDOUT_FILENO);
	spool__watch(STDERR_FILENO);
	spool.writer = pthread_self();
	be_interrupted_by(SIGURG, SA_RESTART);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = pthread_create(&spool.watcher, NULL, watch, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	spool.is_started = !err;
	errno = err;
	return err ? fail_errno("cannot start a thread") : 0;
}

/* Returns how many bytes the reader did not get, and then errno says why. */
static off_t deliver(const struct backlog *backlog)
{
	off_t size = lseek(backlog->memory, 0, SEEK_END), done = 0;
	u64 last_progress = now_ns();

	while (done < size) {
		char bytes[PIPE_BUF];
		ssize_t nr = pread(backlog->memory, bytes, sizeof(bytes), done);

		if (nr > 0)
			nr = write(backlog->reader, bytes, nr);
		if (nr > 0) {
			done += nr;
			last_progress = now_ns();
		} else if (errno != EINTR ||
			   (has_signal() && now_ns() - last_progress >= PATIENCE_NS)) {
			break;
		}
	}
	return size - done;
}

int spool__drain(void)
{
	const struct itimerval ticks = { { 0, TICK_US }, { 0, TICK_US } };
	u64 dropped = 0;

	if (!spool.is_started)
		return 0;
	fflush(stdout);
	pthread_mutex_lock(&spool.lock);
	spool.fds.nr = 0;
	pthread_mutex_unlock(&spool.lock);
	if (!spool.backlogs.nr)
		return 0;
	be_interrupted_by(SIGALRM, 0);
	setitimer(ITIMER_REAL, &ticks, NULL);
	vec__for_each(backlog, &spool.backlogs) {
		off_t left = deliver(backlog);

		/* A reader that has left has seen enough, as head(1) has. */
		if (errno != EPIPE)
			dropped += left;
		if (backlog->has_stderr)
			dup2(backlog->reader, STDERR_FILENO);
	}
	if (dropped && !is_full(STDERR_FILENO))
		pr_err("nobody reads the output: its last %llu bytes are dropped", dropped);
	return dropped ? -EINTR : 0;
}
