// SPDX-License-Identifier: GPL-2.0
/* Setting up, starting and stopping; drain.c reads. */
#include "source/bpf/counter.h"
#include "base/msg.h"
#include "base/units.h"
#include "source/bpf/features.h"
#include "target/cgroup.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* Documentation/cost.md has the arithmetic of these. */
#define DEFAULT_SLOTS 32768
#define DEFAULT_STACKS 8192
#define DEFAULT_HOLDS 32768
/* The kernel hands each CPU 128 entries of such a map at a time. */
#define LEAST_HOLDS_PER_CPU 256
#define DEFAULT_STATS 32768
#define DEFAULT_STATS_PER_CPU 2048

struct bpf_program *counter__program(const struct counter *counter, const char *name)
{
	return bpf_object__find_program_by_name(counter->object, name);
}

struct bpf_map *counter__map(const struct counter *counter, const char *name)
{
	return bpf_object__find_map_by_name(counter->object, name);
}

int counter__map_fd(const struct counter *counter, const char *name)
{
	return bpf_object__find_map_fd_by_name(counter->object, name);
}

size_t counter__key_size(const struct counter *counter)
{
	return counter->cfg->long_key ? sizeof(struct contention_key) : SHORT_KEY_SIZE;
}

static u32 sets_for(u64 slots)
{
	u32 sets = 1;

	while (sets * SET_WAYS < slots)
		sets *= 2;
	return sets;
}

/* @entries is that of -M, or 0. */
static int size_maps(const struct counter *counter, u64 entries)
{
	const struct trace_config *cfg = counter->cfg;
	u64 cpus = counter->nr_cpus;
	u64 holds = MAX(entries ?: DEFAULT_HOLDS, LEAST_HOLDS_PER_CPU * cpus);
	u64 stats = DEFAULT_STATS * (cfg->times_holds ? 4ULL : 1) + DEFAULT_STATS_PER_CPU * cpus;
	const struct {
		const char *name;
		bool is_used;
		u64 entries;
	} sizes[] = {
		{ "tstamp", true, cfg->set_mask + 1 },
		{ "lock_stat", true, entries ?: stats },
		{ "cpu_states", true, cpus },
		{ "stacks", cfg->max_stack, entries ?: DEFAULT_STACKS },
		{ "releases", cfg->by_holder, RELEASE_LOGS },
		{ "holds", cfg->times_holds, holds },
		{ "task_filter", cfg->has_task_filter, MAX_PIDS / 64 },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(sizes); i++) {
		struct bpf_map *map = counter__map(counter, sizes[i].name);

		if (map)
			err = bpf_map__set_max_entries(map,
						       sizes[i].is_used ? sizes[i].entries : 1);
	}
	if (!err)
		err = bpf_map__set_key_size(counter__map(counter, "lock_stat"),
					    counter__key_size(counter));
	if (!err)
		err = bpf_map__set_value_size(counter__map(counter, "stacks"),
					      cfg->stack_words * sizeof(u64));
	return err;
}

int counter__configure(struct counter *counter, const struct trace_opts *opts,
		       const struct evlist *evlist)
{
	struct trace_config *cfg = counter->cfg;
	int err;

	counter->capture = opts->capture;
	counter->nr_cpus = libbpf_num_possible_cpus();
	if (counter->nr_cpus < 0)
		return fail(EIO, "cannot %s: /sys/devices/system/cpu/possible cannot be read",
			    counter->ops->job);
	vec__for_each(cpu, &evlist->cpus)
		cfg->cpu_filter[*cpu / 64] |= BIT(*cpu % 64);
	vec__for_each(id, &evlist->cgroups)
		cfg->cgroup_filter[cfg->nr_cgroups++] = *id;
	cfg->has_cpu_filter = evlist->cpus.nr > 0;
	cfg->has_task_filter = evlist->pids.nr || evlist->tids.nr;
	cfg->pid_ns = evlist->pid_ns;
	cfg->by_lock = !!(opts->capture & CAPTURE_LOCK);
	cfg->by_thread = !!(opts->capture & CAPTURE_THREAD);
	cfg->by_cgroup = !!(opts->capture & CAPTURE_CGROUP);
	cfg->by_holder = !!(opts->capture & CAPTURE_HOLDER);
	cfg->times_holds = !!(opts->capture & CAPTURE_HOLDS);
	cfg->events = opts->on_event != NULL;
	cfg->by_thread |= cfg->events;
	cfg->names_tasks = cfg->by_thread || cfg->times_holds;
	cfg->long_key |= cfg->by_holder;
	cfg->max_stack = MAX(cfg->max_stack, trace_opts__depth(opts));
	cfg->stack_words = cfg->max_stack + INTERNAL_FRAMES;
	cfg->set_mask = sets_for(opts->map_entries ?: DEFAULT_SLOTS) - 1;
	bpf_program__set_autoload(counter__program(counter, "follow_fork"),
				  cfg->has_task_filter && !cfg->children_only);
	err = size_maps(counter, opts->map_entries);
	if (err)
		return fail(-err, "cannot size the BPF maps: %s", strerror(-err));
	return cfg->by_cgroup ? cgroup__require("--lock-cgroup") : 0;
}

static int add_tasks(const struct counter *counter, const u64_vec *ids, bool threads)
{
	int fd = counter__map_fd(counter, "task_filter");

	vec__for_each(id, ids) {
		struct task_bits bits;
		u32 index = *id / 64;

		if (bpf_map_lookup_elem(fd, &index, &bits))
			return fail_errno("cannot add task %llu to the filter", *id);
		*(threads ? &bits.threads : &bits.processes) |= BIT(*id % 64);
		if (bpf_map_update_elem(fd, &index, &bits, BPF_ANY))
			return fail_errno("cannot add task %llu to the filter", *id);
	}
	return 0;
}

static int explain_load_failure(const struct counter *counter, int err)
{
	const char *job = counter->ops->job;

	if (err == -ENOMEM || err == -E2BIG)
		return fail(-err,
			    "cannot %s: the kernel has no room for the BPF maps or programs.\n"
			    "Try a smaller -M or --max-stack.",
			    job);
	if (features__require(BPF_FEATURES | counter->ops->features, job))
		return -ENOTSUP;
	return fail(-err,
		    "cannot %s: the kernel refused the BPF programs: %s.\n-vv shows its reasons.",
		    job, strerror(-err));
}

int counter__load(struct counter *counter, struct bpf_object_skeleton *skeleton,
		  const struct evlist *evlist)
{
	int err = bpf_object__load_skeleton(skeleton);
	void *cpus;

	if (err)
		return explain_load_failure(counter, err);
	cpus = mmap(NULL, counter->nr_cpus * sizeof(struct cpu_state), PROT_READ, MAP_SHARED,
		    counter__map_fd(counter, "cpu_states"), 0);
	if (cpus == MAP_FAILED)
		return fail_errno("cannot map the BPF counters");
	counter->cpus = cpus;
	if (!counter->cfg->has_task_filter)
		return 0;
	err = add_tasks(counter, &evlist->pids, false);
	err = err ?: add_tasks(counter, &evlist->tids, true);
	return err ?: counter__attach(counter, counter__program(counter, "follow_fork"));
}

int counter__keep_link(struct counter *counter, struct bpf_link *link, const char *what)
{
	if (!link && errno == EACCES && !features__is_admin())
		return fail(
			EACCES,
			"cannot %s: we may not attach to %s.\nThis kernel asks for CAP_SYS_ADMIN.",
			counter->ops->job, what);
	if (!link)
		return fail_errno("cannot %s: cannot attach to %s", counter->ops->job, what);
	vec__push(&counter->links, link);
	return 0;
}

int counter__attach(struct counter *counter, const struct bpf_program *program)
{
	if (!bpf_program__autoload(program))
		return 0;
	return counter__keep_link(counter, bpf_program__attach(program),
				  bpf_program__section_name(program));
}

void counter__start(struct counter *counter)
{
	counter->misses_before[0] = program__misses(counter->begin_probe);
	counter->misses_before[1] = program__misses(counter->end_probe);
	*counter->tracing = 1;
}

void counter__stop(struct counter *counter)
{
	*counter->tracing = 0;
	__sync_synchronize();
	counter->stop_time = now_ns();
}

void counter__release(struct counter *counter)
{
	vec__for_each(link, &counter->links)
		bpf_link__destroy(*link);
	vec__free(&counter->links);
	if (counter->cpus)
		munmap((void *)counter->cpus, counter->nr_cpus * sizeof(struct cpu_state));
	map__clear(&counter->stacks);
}

int program__run(const struct bpf_program *program, int cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU,
		    .cpu = MAX(cpu, 0));

	if (!bpf_prog_test_run_opts(bpf_program__fd(program), &run))
		return 0;
	return cpu < 0 ? fail_errno("cannot run the BPF program %s", bpf_program__name(program)) :
			 -errno;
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
