// SPDX-License-Identifier: GPL-2.0
/* A CPU sample can fall on any instruction, so a workload is unwound from each one that it runs. */
#include "helpers.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

static u64 read_word(u64 addr, void *pid)
{
	return process__read_number(*(pid_t *)pid, addr, sizeof(u64));
}

/* Their instruction has not run yet. */
static struct user_registers registers_of(pid_t pid)
{
	struct user_regs_struct regs;

	assert_int_equal(
		ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){ &regs, sizeof(regs) }),
		0);
#ifdef __x86_64__
	return (struct user_registers){ regs.rip + 1, regs.rsp, regs.rbp, 0 };
#else
	return (struct user_registers){ regs.pc + 1, regs.sp, regs.regs[29], regs.regs[30] };
#endif
}

/* The signal that stops it next. */
static int resume(pid_t pid, enum __ptrace_request how, long signal)
{
	int status;

	assert_int_equal(ptrace(how, pid, NULL, signal), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSTOPPED(status));
	return WSTOPSIG(status);
}

static pid_t start_workload(void)
{
	char *path = xformat("%s/workloads/shapes", getenv("O") ?: "build");
	pid_t pid = fork();

	if (!pid) {
		/* The loader's resolver keeps its frame's base in a register that no rule follows.
		 */
		setenv("LD_BIND_NOW", "1", 1);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execl(path, path, "stepped", NULL);
		_exit(1);
	}
	free(path);
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_int_equal(resume(pid, PTRACE_CONT, 0), SIGSTOP);
	return pid;
}

TEST(every_instruction_leads_to_main)
{
	const struct user_namer namer = {};
	struct processes all = {};
	pid_t pid = start_workload();
	struct process *process = processes__get(&all, process__space(pid));
	size_t in_vdso = 0, in_stubs = 0, in_handler = 0;

	for (int signal = 0; signal != SIGTERM;
	     signal = resume(pid, PTRACE_SINGLESTEP, signal == SIGUSR1 ? signal : 0)) {
		const struct user_frame *top, *frame = NULL;
		u64 ips[16];
		size_t nr;

		nr = user_stack__unwind(process, &namer, registers_of(pid), read_word, &pid, ips,
					ARRAY_SIZE(ips));
		top = user_frame__get(process, &namer, ips[0]);
		for (size_t i = 0; i < nr && !(frame && starts_with(frame->frame.name, "main+"));
		     i++)
			frame = user_frame__get(process, &namer, ips[i]);
		if (!frame || !starts_with(frame->frame.name, "main+"))
			fail_msg("the stack from %s does not reach main", top->frame.name);
		in_vdso += !strcmp(top->file, VDSO_NAME) && runtime__is_internal(top);
		in_stubs += top->is_stub && runtime__is_internal(top);
		in_handler += starts_with(top->frame.name, "handler+");
	}
	assert_true(in_vdso && in_stubs && in_handler);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	processes__release(&all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_instruction_leads_to_main),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
