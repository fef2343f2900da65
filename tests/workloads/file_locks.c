// SPDX-License-Identifier: GPL-2.0
/*
 * file_locks TYPE HOW COUNT MS: a child waits COUNT times for MS each for a lock on the file
 * "lock", which its parent has. TYPE is flock, posix, ofd or lease. HOW is one of:
 *
 *   block     it sleeps in the kernel
 *   poll      it tries every 20 ms until it has the lock
 *   once      it tries once, and goes on without
 *   visit     three times it opens the file, reads other bytes, tries once, and closes it
 *   signal    it sleeps, until a signal ends the call
 *   stop      it sleeps, and is stopped and continued meanwhile
 *   starve    it tries for ever, but only while its parent has the lock once again
 *
 * Under byte-range locks, a bystander has other bytes of the file all along.
 */
#include "workload.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define POLL_MS 20

static const char *type, *how;
static int to_child[2], to_parent[2];

static bool is(const char *a, const char *b)
{
	return !strcmp(a, b);
}

static void post(const int *pipe_ends)
{
	must(write(pipe_ends[1], "", 1) == 1);
}

static void receive(const int *pipe_ends)
{
	char byte;

	must(read(pipe_ends[0], &byte, 1) == 1);
}

static bool lock_range(int fd, short mode, off_t start, bool waits)
{
	struct flock range = { .l_type = mode, .l_start = start, .l_len = 10 };

	if (is(type, "ofd"))
		return !fcntl(fd, waits ? F_OFD_SETLKW : F_OFD_SETLK, &range);
	return !fcntl(fd, waits ? F_SETLKW : F_SETLK, &range);
}

/* The descriptor that has the lock, or -1. */
static __attribute__((noinline)) int want_lock(bool waits)
{
	int fd = open("lock", O_RDWR | (waits ? 0 : O_NONBLOCK));

	if (fd < 0 || is(type, "lease"))
		return fd;
	if (is(type, "flock") ? !flock(fd, LOCK_EX | (waits ? 0 : LOCK_NB)) :
				lock_range(fd, F_WRLCK, 105, waits))
		return fd;
	close(fd);
	return -1;
}

static void visit(void)
{
	for (int i = 0; i < 3; i++) {
		int fd = open("lock", O_RDWR);

		must(lock_range(fd, F_RDLCK, 200, false) && !lock_range(fd, F_WRLCK, 105, false));
		close(fd);
		sleep_ms(POLL_MS);
	}
	post(to_parent);
}

static void wait_once(void)
{
	long long since = now_ns();
	bool tries = is(how, "poll") || is(how, "once");
	int fd = want_lock(!tries);

	if (tries)
		post(to_parent);
	while (fd < 0 && is(how, "poll")) {
		sleep_ms(POLL_MS);
		fd = want_lock(false);
	}
	measure("wait", type, since);
	if (fd >= 0)
		close(fd);
}

static void on_signal(int number)
{
	(void)number;
}

static pid_t start(const char *name)
{
	pid_t pid = fork();

	must(pid >= 0);
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, name);
	}
	return pid;
}

static __attribute__((noinline)) void hold_lock(pid_t waiter, long ms)
{
	int fd = open("lock", is(type, "lease") ? O_RDONLY : O_RDWR);
	long call = SYS_fcntl;

	if (is(type, "lease")) {
		must(!fcntl(fd, F_SETLEASE, F_RDLCK));
		call = SYS_openat;
	} else if (is(type, "flock")) {
		must(!flock(fd, LOCK_EX));
		call = SYS_flock;
	} else {
		must(lock_range(fd, F_WRLCK, 100, false));
	}
	post(to_child);
	if (is(how, "poll") || is(how, "once") || is(how, "visit"))
		receive(to_parent);
	else
		await_call(&waiter, call);
	linger();
	if (is(how, "stop"))
		must(!kill(waiter, SIGSTOP) && waitpid(waiter, NULL, WUNTRACED) == waiter &&
		     !kill(waiter, SIGCONT));
	sleep_ms(ms);
	if (is(how, "signal")) {
		kill(waiter, SIGUSR1);
		receive(to_parent);
	}
	close(fd);
	if (!is(how, "signal"))
		receive(to_parent);
}

static void keep_retaking(void)
{
	for (;;) {
		int fd = want_lock(true);

		post(to_child);
		receive(to_parent);
		sleep_ms(POLL_MS);
		close(fd);
	}
}

static void starve(void)
{
	for (;;) {
		receive(to_child);
		must(want_lock(false) < 0);
		post(to_parent);
	}
}

int main(int argc, char **argv)
{
	long count = number_arg(argc, argv, 3, 1), ms = number_arg(argc, argv, 4, 100);
	pid_t waiter, bystander = 0;

	must(argc > 2 && !pipe(to_child) && !pipe(to_parent) && !close(creat("lock", 0644)));
	type = argv[1];
	how = argv[2];
	signal(SIGIO, SIG_IGN);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	if (is(type, "posix") || is(type, "ofd")) {
		bystander = start("bystander");
		if (!bystander) {
			/* That of a run that was killed may not have ended yet. */
			must(lock_range(open("lock", O_RDWR), F_WRLCK, 0, true));
			post(to_parent);
			pause();
		}
		receive(to_parent);
	}
	waiter = start("waiter");
	if (is(how, "starve"))
		(waiter ? keep_retaking : starve)();
	for (long i = 0; i < count; i++) {
		if (waiter) {
			hold_lock(waiter, ms);
			continue;
		}
		receive(to_child);
		if (is(how, "visit"))
			visit();
		else
			wait_once();
		post(to_parent);
	}
	must(!waiter || waitpid(waiter, NULL, 0) == waiter);
	if (waiter && bystander)
		must(!kill(bystander, SIGKILL) && waitpid(bystander, NULL, 0) == bystander);
	return 0;
}
