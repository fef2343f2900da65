// SPDX-License-Identifier: GPL-2.0
/* The maps, programs and links of a BPF object. */
#include "base/msg.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/bpf/lock_contention.h"
#include "capture/bpf/opts.h"

#include <bpf/bpf.h>
#include <errno.h>

struct bpf_program *lock_contention__program(const struct lock_contention *con, const char *name)
{
	return bpf_object__find_program_by_name(con->object, name);
}

struct bpf_map *lock_contention__map(const struct lock_contention *con, const char *name)
{
	return bpf_object__find_map_by_name(con->object, name);
}

int lock_contention__map_fd(const struct lock_contention *con, const char *name)
{
	return bpf_object__find_map_fd_by_name(con->object, name);
}

const char *lock_contention__object(struct lock_contention *con, u64 id, u32 user)
{
	return id ? object_names__get(&con->objects, lock_contention__map_fd(con, "objects"), id,
				      user) :
		    NULL;
}

int lock_contention__keep_link(struct lock_contention *con, struct bpf_link *link, const char *what)
{
	if (!link && errno == EACCES && !features__is_admin())
		return fail(
			EACCES,
			"cannot %s: we may not attach to %s.\nThis kernel asks for CAP_SYS_ADMIN.",
			con->ops->job, what);
	if (!link)
		return fail_errno("cannot %s: cannot attach to %s", con->ops->job, what);
	vec__push(&con->links, link);
	return 0;
}

int lock_contention__attach(struct lock_contention *con, const char *name)
{
	const struct bpf_program *program = lock_contention__program(con, name);

	if (!program || !bpf_program__autoload(program))
		return 0;
	return lock_contention__keep_link(con, bpf_program__attach(program),
					  bpf_program__section_name(program));
}

int lock_contention__attach_sched(struct lock_contention *con)
{
	if (!con->cfg->next_in_chain)
		return lock_contention__attach(con, "on_wakeup") ?:
			       lock_contention__attach(con, "on_switch");
	if (probe_chain__link(con->chain, con->object, con->cfg))
		return fail_errno("cannot %s: cannot chain the scheduler's probes", con->ops->job);
	return 0;
}

bool lock_contention__has_process(const struct lock_contention *con, u32 pid)
{
	struct task_bits bits = {};
	u32 index = pid / 64;

	bpf_map_lookup_elem(lock_contention__map_fd(con, "task_filter"), &index, &bits);
	return bits.processes & BIT(pid % 64);
}

int program__run_with(const struct bpf_program *program, int cpu, const void *args, size_t size)
{
	EMPTY_OPTS(bpf_test_run_opts, run);

	run.flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU;
	run.cpu = MAX(cpu, 0);
	run.ctx_in = args;
	run.ctx_size_in = size;
	return bpf_prog_test_run_opts(bpf_program__fd(program), &run) ? -errno : 0;
}

int program__run(const struct bpf_program *program, int cpu)
{
	int err = program__run_with(program, cpu, NULL, 0);

	if (err && cpu < 0)
		return fail_errno("cannot run the BPF program %s", bpf_program__name(program));
	return err;
}

u64 program__misses(const struct bpf_program *program)
{
	struct bpf_prog_info info = {};
	u32 size = sizeof(info);

	if (program)
		bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

u64 test_setting(const char *name)
{
	const char *text = getenv(name);
	u64 value;

	return text && parse_number(text, 0, ~0U, &value) ? value : 0;
}
