// SPDX-License-Identifier: GPL-2.0
/*
 * known_waits KIND [COUNT [MS [NAME]]]: COUNT waits of MS milliseconds for one kernel lock, each
 * by a new thread called NAME.
 *
 *   pipe   splice() from an empty socket sleeps holding the pipe's mutex; read() waits for it
 *   paths  the same, but every other waiter calls readv()
 *   rwsem  write() sleeps in a page fault holding the inode's rwsem; fchmod() waits to write-lock
 *   signal a read() of a terminal holds its mutex; a second read() waits, until a signal
 *
 * Waits and holds are measured under the name KIND. With LINGER set, the first wait never ends.
 */
#include "workload.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096

struct kind {
	const char *name;
	void (*prepare)(void);
	void (*hold)(void);
	void (*wait)(void);
	void (*release)(void);
	long holding_call; /* in which hold() sleeps with the lock */
};

static const struct kind *kind;
static const char *waiter_name = "waiter";
static volatile int holder_tid, waiter_tid, wait_is_over;
static pthread_t waiter;
static int locked[2], trigger[2], round_nr;
static char *page;

static void pipe_prepare(void)
{
	must(!pipe(locked) && !socketpair(AF_UNIX, SOCK_STREAM, 0, trigger));
}

static void pipe_hold(void)
{
	must(splice(trigger[0], NULL, locked[1], NULL, 1, 0) == 1);
}

static void pipe_wait(void)
{
	char byte;

	must(read(locked[0], &byte, 1) == 1);
}

static void paths_wait(void)
{
	char byte;
	struct iovec vector = { &byte, 1 };

	must((round_nr % 2 ? readv(locked[0], &vector, 1) : read(locked[0], &byte, 1)) == 1);
}

static void pipe_release(void)
{
	must(write(trigger[1], "\n", 1) == 1);
}

static void rwsem_prepare(void)
{
	struct uffdio_register area = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_api api = { .api = UFFD_API };

	locked[0] = memfd_create("locked", 0);
	trigger[0] = syscall(SYS_userfaultfd, 0);
	page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	area.range = (struct uffdio_range){ (unsigned long)page, getpagesize() };
	must(locked[0] >= 0 && trigger[0] >= 0 && !ioctl(trigger[0], UFFDIO_API, &api) &&
	     !ioctl(trigger[0], UFFDIO_REGISTER, &area));
}

static void rwsem_hold(void)
{
	must(!madvise(page, PAGE, MADV_DONTNEED) && write(locked[0], page, 1) == 1);
}

static void rwsem_wait(void)
{
	must(!fchmod(locked[0], 0600));
}

static void rwsem_release(void)
{
	struct uffdio_zeropage zero = { .range = { (unsigned long)page, getpagesize() } };

	must(!ioctl(trigger[0], UFFDIO_ZEROPAGE, &zero));
}

static void on_signal(int number)
{
	(void)number;
}

static void tty_prepare(void)
{
	struct sigaction action = { .sa_handler = on_signal };

	trigger[1] = posix_openpt(O_RDWR | O_NOCTTY);
	must(trigger[1] >= 0 && !unlockpt(trigger[1]) && !sigaction(SIGUSR1, &action, NULL));
	/* Two open files, so that the threads share no lock but the terminal's. */
	for (int i = 0; i < 2; i++)
		must((locked[i] = open(ptsname(trigger[1]), O_RDWR | O_NOCTTY)) >= 0);
}

static void tty_hold(void)
{
	char byte;

	must(read(locked[1], &byte, 1) == 1);
}

static void tty_wait(void)
{
	char byte;

	must(read(locked[0], &byte, 1) < 0);
}

static void tty_release(void)
{
	pthread_kill(waiter, SIGUSR1);
	/* Or the waiter might get the lock before it sees the signal. */
	while (!wait_is_over)
		sleep_ms(1);
	pipe_release();
}

static const struct kind kinds[] = {
	{ "pipe", pipe_prepare, pipe_hold, pipe_wait, pipe_release, SYS_splice },
	{ "paths", pipe_prepare, pipe_hold, paths_wait, pipe_release, SYS_splice },
	{ "rwsem", rwsem_prepare, rwsem_hold, rwsem_wait, rwsem_release, SYS_write },
	{ "signal", tty_prepare, tty_hold, tty_wait, tty_release, SYS_read },
};

static void *run_holder(void *unused)
{
	long long start = now_ns();

	prctl(PR_SET_NAME, "holder");
	holder_tid = gettid();
	kind->hold();
	measure("hold", kind->name, start);
	return unused;
}

static void *run_waiter(void *unused)
{
	long long start = now_ns();

	prctl(PR_SET_NAME, waiter_name);
	waiter_tid = gettid();
	kind->wait();
	measure("wait", kind->name, start);
	wait_is_over = 1;
	return unused;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name))
			kind = &kinds[i];
	}
	must(kind);
	if (argc > 4)
		waiter_name = argv[4];
	kind->prepare();
	for (; round_nr < number_arg(argc, argv, 2, 5); round_nr++) {
		pthread_t holder;

		holder_tid = waiter_tid = wait_is_over = 0;
		holder = spawn(run_holder, NULL);
		await_call(&holder_tid, kind->holding_call);
		waiter = spawn(run_waiter, NULL);
		await_sleep(&waiter_tid);
		sleep_ms(number_arg(argc, argv, 3, 100));
		linger();
		kind->release();
		pthread_join(holder, NULL);
		pthread_join(waiter, NULL);
	}
	return 0;
}
