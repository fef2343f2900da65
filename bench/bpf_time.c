// SPDX-License-Identifier: GPL-2.0
/*
 * bpf_time [--floor] COMMAND...: runs the command, and prints from the kernel's run-time
 * statistics: the nanoseconds in all contention_begin programs, those in all contention_end
 * programs, how often the latter ran, and the nanoseconds in all programs. --floor attaches a pair
 * that only reads the clock.
 */
#include "tests/workloads/workload.h"

#include "floor.skel.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct sums {
	unsigned long long begin_ns, end_ns, ends, all_ns;
};

static struct sums read_statistics(void)
{
	struct sums sums = {};
	__u32 id = 0;

	while (!bpf_prog_get_next_id(id, &id)) {
		struct bpf_prog_info info = {};
		__u32 size = sizeof(info);
		int fd = bpf_prog_get_fd_by_id(id);

		if (fd < 0)
			continue;
		must(!bpf_obj_get_info_by_fd(fd, &info, &size));
		close(fd);
		sums.all_ns += info.run_time_ns;
		/* The kernel keeps 15 characters of a name. */
		if (!strcmp(info.name, "contention_begi"))
			sums.begin_ns += info.run_time_ns;
		if (!strcmp(info.name, "contention_end")) {
			sums.end_ns += info.run_time_ns;
			sums.ends += info.run_cnt;
		}
	}
	return sums;
}

int main(int argc, char **argv)
{
	struct floor_bpf *floor = NULL;
	struct sums before, after;
	pid_t child;
	int status;

	must(argc > 1 && bpf_enable_stats(BPF_STATS_RUN_TIME) >= 0);
	if (!strcmp(argv[1], "--floor")) {
		floor = floor_bpf__open_and_load();
		must(floor && !floor_bpf__attach(floor));
		argv++;
	}
	before = read_statistics();
	child = fork();
	if (!child)
		must(!execvp(argv[1], argv + 1));
	must(waitpid(child, &status, 0) == child && !status);
	after = read_statistics();
	printf("bpf %llu %llu %llu %llu\n", after.begin_ns - before.begin_ns,
	       after.end_ns - before.end_ns, after.ends - before.ends,
	       after.all_ns - before.all_ns);
	floor_bpf__destroy(floor);
	return 0;
}
