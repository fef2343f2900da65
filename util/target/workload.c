// SPDX-License-Identifier: GPL-2.0
#include "target/workload.h"
#include "base/intern.h"
#include "base/msg.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_MS 2000
#define POLL_MS 5

static _Noreturn void run_child(int gate, char *const *argv)
{
	char go;
	int err;

	/* The end of the file means that the profiler gave up, or died. */
	if (read(gate, &go, 1) != 1)
		_exit(1);
	execvp(argv[0], argv);
	err = errno;
	_exit(write(gate, &err, sizeof(err)) < 0 ? 126 : 127);
}

/* Call it before any signal is blocked or ignored: the command would inherit that. */
int workload__prepare(struct workload *workload, char *const *argv)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot start '%s'", argv[0]);
	/* Inherited as ignored, it would have the kernel throw the exit status away. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (!pid) {
		close(ends[0]);
		run_child(ends[1], argv);
	}
	if (pid < 0) {
		int err = fail_errno("cannot start '%s'", argv[0]);

		close(ends[0]);
		close(ends[1]);
		return err;
	}
	close(ends[1]);
	*workload = (struct workload){ .name = argv[0], .pid = pid, .gate = ends[0] };
	return 0;
}

int workload__start(struct workload *workload)
{
	int err = 0;

	if (send(workload->gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    read(workload->gate, &err, sizeof(err)) < 0)
		err = errno;
	close(workload->gate);
	workload->started = true;
	if (err == EPIPE || err == ECONNRESET)
		return fail(EINTR, "cannot run '%s': a signal came before the trace had begun",
			    workload->name);
	return err ? fail(err, "cannot run '%s': %s", workload->name, strerror(err)) : 0;
}

bool workload__has_exited(struct workload *workload)
{
	if (workload->pid && waitpid(workload->pid, &workload->status, WNOHANG))
		workload->pid = 0;
	return !workload->pid;
}

static bool exits_in_time(struct workload *workload)
{
	for (int ms = 0; ms < GRACE_MS && !workload__has_exited(workload); ms += POLL_MS)
		usleep(POLL_MS * 1000);
	return workload__has_exited(workload);
}

void workload__finish(struct workload *workload)
{
	if (workload__has_exited(workload))
		return;
	workload->ended_by_us = true;
	if (!workload->started)
		close(workload->gate);
	kill(workload->pid, SIGTERM);
	if (exits_in_time(workload))
		return;
	kill(workload->pid, SIGKILL);
	/* It may be stuck on the very lock that we came to look at. */
	if (!exits_in_time(workload))
		pr_warn("'%s' (pid %d) is blocked in the kernel, and will end when it wakes",
			workload->name, workload->pid);
	workload->pid = 0;
}

const char *workload__failure(const struct workload *workload)
{
	int status = workload->status;

	if (!workload->started || workload->ended_by_us || !status)
		return NULL;
	if (WIFSIGNALED(status))
		return internf("'%s' was killed by signal %d (%s)", workload->name,
			       WTERMSIG(status), strsignal(WTERMSIG(status)));
	return internf("'%s' exited with status %d", workload->name, WEXITSTATUS(status));
}
