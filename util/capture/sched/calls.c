// SPDX-License-Identifier: GPL-2.0
#include "capture/sched/calls.h"
#include "base/intern.h"

#include <sys/syscall.h>

#define CALL(call, kind) [SYS_##call] = { .name = #call, .class = CALL_##kind }
#define IDLE(call, kind) [SYS_##call] = { #call, CALL_##kind, .is_idle = true }
#define READ(call) [SYS_##call] = { #call, CALL_IO, .reads = true }
#define REAP(call) [SYS_##call] = { #call, CALL_EVENT, .is_idle = true, .awaits_child = true }

/* clang-format off */
const struct call calls[MAX_CALLS] = {
	READ(read), CALL(write, IO), READ(readv), CALL(writev, IO), CALL(pread64, IO),
	CALL(pwrite64, IO), CALL(preadv, IO), CALL(pwritev, IO), CALL(preadv2, IO),
	CALL(pwritev2, IO), CALL(fsync, IO), CALL(fdatasync, IO), CALL(sync_file_range, IO),
	CALL(syncfs, IO), CALL(fallocate, IO), CALL(ftruncate, IO), CALL(fchmod, IO),
	CALL(fchown, IO), CALL(fstat, IO), CALL(fstatfs, IO), CALL(getdents64, IO),
	CALL(lseek, IO), CALL(readahead, IO), CALL(fadvise64, IO), CALL(sendfile, IO),
	CALL(splice, IO), CALL(tee, IO), CALL(vmsplice, IO), CALL(copy_file_range, IO),
	CALL(sendto, IO), READ(recvfrom), CALL(sendmsg, IO), READ(recvmsg),
	CALL(sendmmsg, IO), READ(recvmmsg), CALL(connect, IO), IDLE(accept, IO),
	IDLE(accept4, IO), CALL(fgetxattr, IO), CALL(fsetxattr, IO),
	CALL(ioctl, NAMES_FD), CALL(fcntl, NAMES_FD), CALL(flock, NAMES_FD),
	CALL(truncate, PATH), CALL(statfs, PATH), CALL(chdir, PATH), CALL(execve, PATH),
	CALL(getxattr, PATH), CALL(lgetxattr, PATH), CALL(setxattr, PATH),
	CALL(openat, PATH_AT), CALL(openat2, PATH_AT), CALL(newfstatat, PATH_AT),
	CALL(statx, PATH_AT), CALL(unlinkat, PATH_AT), CALL(renameat, PATH_AT),
	CALL(renameat2, PATH_AT), CALL(mkdirat, PATH_AT), CALL(linkat, PATH_AT),
	CALL(readlinkat, PATH_AT), CALL(faccessat, PATH_AT), CALL(faccessat2, PATH_AT),
	CALL(fchmodat, PATH_AT), CALL(fchownat, PATH_AT), CALL(utimensat, PATH_AT),
	CALL(sync, DISK), CALL(msync, DISK), CALL(io_getevents, DISK), CALL(io_pgetevents, DISK),
	CALL(ppoll, POLL),
	CALL(pselect6, SELECT),
	CALL(epoll_pwait, EPOLL), CALL(epoll_pwait2, EPOLL),
	CALL(nanosleep, TIMER), CALL(clock_nanosleep, TIMER),
	CALL(futex, FUTEX), CALL(futex_waitv, FUTEX),
	REAP(wait4), REAP(waitid), CALL(semop, EVENT), CALL(semtimedop, EVENT),
	CALL(msgrcv, EVENT), CALL(msgsnd, EVENT), CALL(mq_timedreceive, EVENT),
	CALL(mq_timedsend, EVENT),
	CALL(close, OTHER), CALL(mmap, OTHER), CALL(munmap, OTHER), CALL(mprotect, OTHER),
	CALL(madvise, OTHER), CALL(io_uring_enter, OTHER), IDLE(rt_sigtimedwait, OTHER),
	IDLE(rt_sigsuspend, OTHER), IDLE(clone, OTHER), IDLE(clone3, OTHER),
/* Newer architectures have only the forms above. */
#ifdef SYS_open
	CALL(open, PATH), CALL(creat, PATH), CALL(stat, PATH), CALL(lstat, PATH),
	CALL(access, PATH), CALL(rename, PATH), CALL(unlink, PATH), CALL(mkdir, PATH),
	CALL(rmdir, PATH), CALL(link, PATH), CALL(readlink, PATH), CALL(chmod, PATH),
	CALL(chown, PATH),
	CALL(poll, POLL),
	CALL(select, SELECT),
	CALL(epoll_wait, EPOLL),
	IDLE(vfork, EVENT),
	IDLE(pause, OTHER),
#endif
};
/* clang-format on */

const struct call *call__of(int number)
{
	static const struct call unknown;

	return number >= 0 && number < MAX_CALLS ? &calls[number] : &unknown;
}

const char *call__name(int number)
{
	return intern(call__of(number)->name);
}
