// SPDX-License-Identifier: GPL-2.0
#include "capture/user/unwinder.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/skeleton.h"
#include "capture/user/copies.h"
#include "capture/user/machines.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define UNLOADERS_PER_SWEEP 256

static const struct {
	const char *name;
	u32 entries;
} shared_maps[NR_UNWINDER_MAPS] = {
	[MAP_RULES] = { "rules", 65536 },	    [MAP_RECORDS] = { "records", 8 << 20 },
	[MAP_UNLOADS] = { "unloads", 4096 },	    [MAP_CODE_PAGES] = { "code_pages", 32768 },
	[MAP_STATE] = { "unwinder_state", 1 },	    [MAP_FOLLOWED] = { "followed", MAX_PIDS / 64 },
	[MAP_RULE_CACHES] = { "rule_caches", 1 },   [MAP_VMS] = { "vms", 2048 },
	[MAP_VM_THREADS] = { "vm_threads", 16384 },
};

#define FOLLOWED_BYTES (MAX_PIDS / 8)
#define POSITIONS_BYTES (2UL * getpagesize())

void unwinder__set_rule(struct unwinder *u, struct space_address key, struct unwind_rule rule)
{
	int fd = u->fds[MAP_RULES];
	struct unwind_rule old;

	if (!bpf_map_update_elem(fd, &key, &rule, BPF_NOEXIST) ||
	    (!bpf_map_lookup_elem(fd, &key, &old) && !memcmp(&old, &rule, sizeof(rule))))
		return;
	bpf_map_update_elem(fd, &key, &rule, BPF_ANY);
	__atomic_fetch_add(&u->state->revision, 1, __ATOMIC_RELEASE);
}

static struct unloads unloads_of(const struct processes *all, u64 space)
{
	const struct unwinder *u = container_of(all, struct unwinder, processes);
	struct unloads unloads = {};

	if (u->ring)
		bpf_map_lookup_elem(u->fds[MAP_UNLOADS], &space, &unloads);
	return unloads;
}

void unwinder__show(struct unwinder *u, const struct unwinder_client *client,
		    const struct process *process)
{
	if (u->observer)
		u->observer->on_process(u->observer, client, process);
}

void unwinder__follow(struct unwinder *u, u32 pid)
{
	__atomic_fetch_or(&u->followed[pid % MAX_PIDS / 64], BIT(pid % 64), __ATOMIC_RELAXED);
}

bool unwinder__follows(const struct unwinder *u, u32 pid)
{
	return u->followed[pid % MAX_PIDS / 64] & BIT(pid % 64);
}

struct unwinder *unwinder__of(struct source_context *context, const struct trace_opts *opts)
{
	struct unwinder *u = context->unwinder;

	if (u)
		return u;
	u = context->unwinder = xzalloc(1, sizeof(*u));
	u->opts = opts;
	u->processes.unloads_of = unloads_of;
	u->processes.is_permanent = runtime__is_libc;
	u->vms.processes = &u->processes;
	u->namer = (struct user_namer){ runtime__amend_frame, opts->symbols.lines,
					.cheap_lines =
						opts->purpose != FOR_TABLES && !opts->keeps_rows };
	return u;
}

static int open_maps(struct unwinder *u, const struct lock_contention *con)
{
	u->state = skeleton__mmap(u->fds[MAP_STATE], sizeof(*u->state), PROT_READ | PROT_WRITE);
	u->followed = skeleton__mmap(u->fds[MAP_FOLLOWED], FOLLOWED_BYTES, PROT_READ | PROT_WRITE);
	u->ring_positions = skeleton__mmap(u->fds[MAP_RECORDS], POSITIONS_BYTES, PROT_READ);
	if (u->state && u->followed && u->ring_positions)
		u->ring = ring_buffer__new(u->fds[MAP_RECORDS], copies__take_record, u, NULL);
	return u->ring ? 0 :
			 fail_errno("cannot %s: cannot map the buffer of records", con->ops->job);
}

/* The first to attach, of those that stay to the end. Any but the source of cycles may not load. */
static bool may_probe_mappings(const struct unwinder *u, const struct lock_contention *con)
{
	return !u->mapping_prober &&
	       (!(u->opts->capture & CAPTURE_CAUSES) || con->ops->take_record);
}

int unwinder__join(struct unwinder *u, struct unwinder_client *client)
{
	struct lock_contention *con = client->con;
	u8 number = 1;

	/* On a busy machine, stacks are copied for as long as we wait for a CPU. */
	proc__hasten_thread();
	/* A copy that comes while its process cannot be read has no names for good. */
	u->processes.patience_ns = 3 * NSEC_PER_SEC;
	while (u->clients[number])
		number++;
	u->clients[number] = client;
	con->cfg->unwinder_client = number;
	bpf_program__set_autoload(lock_contention__program(con, "on_new_mapping"),
				  may_probe_mappings(u, con));
	for (size_t i = 0; i < NR_UNWINDER_MAPS; i++) {
		struct bpf_map *map = lock_contention__map(con, shared_maps[i].name);

		if (u->fds[i] <= 0)
			u->fds[i] = skeleton__create_like(map, shared_maps[i].entries);
		if (u->fds[i] < 0 || bpf_map__reuse_fd(map, u->fds[i]))
			return fail_errno("cannot %s: cannot set up the BPF map %s", con->ops->job,
					  shared_maps[i].name);
	}
	return u->ring ? 0 : open_maps(u, con);
}

int unwinder__attach(struct unwinder *u, struct unwinder_client *client, struct source *source)
{
	source->wake_fd = ring_buffer__epoll_fd(u->ring);
	if (!may_probe_mappings(u, client->con))
		return 0;
	u->mapping_prober = client;
	return lock_contention__attach(client->con, "on_new_mapping");
}

void unwinder__leave(struct unwinder *u, struct unwinder_client *client)
{
	for (size_t i = 0; u && i < ARRAY_SIZE(u->clients); i++) {
		if (u->clients[i] == client)
			u->clients[i] = NULL;
	}
	if (u && u->mapping_prober == client)
		u->mapping_prober = NULL;
}

static void forget_ended_unloaders(struct unwinder *u, struct profile *into)
{
	bool has_missed = __atomic_exchange_n(&u->state->missed_unloads, 0, __ATOMIC_RELAXED);
	u64 nr_unloaders = __atomic_load_n(&u->state->nr_unloaders, __ATOMIC_RELAXED), space;
	int fd = u->fds[MAP_UNLOADS];
	u64_vec ended = {};

	if (has_missed)
		profile__note(into,
			      "too many processes load libraries to follow them all; "
			      "a library may have the names of one that was in its place before");
	else if (nr_unloaders - u->swept_unloaders < UNLOADERS_PER_SWEEP)
		return;
	u->swept_unloaders = nr_unloaders;
	for (u64 *last = NULL; !bpf_map_get_next_key(fd, last, &space); last = &space) {
		if (process__space(space_pid(space)) != space)
			vec__push(&ended, space);
	}
	vec__for_each(key, &ended)
		bpf_map_delete_elem(fd, key);
	vec__free(&ended);
}

void unwinder__report(struct unwinder *u, struct profile *into)
{
	profile__merge_notes(into, &u->remarks);
	processes__prune(&u->processes);
	task_cache__sweep(&u->readings);
	machines__report(u, into);
	forget_ended_unloaders(u, into);
}

void unwinder__free(struct unwinder *u)
{
	if (!u)
		return;
	ring_buffer__free(u->ring);
	if (u->state)
		munmap(u->state, sizeof(*u->state));
	if (u->ring_positions)
		munmap((void *)u->ring_positions, POSITIONS_BYTES);
	if (u->followed)
		munmap(u->followed, FOLLOWED_BYTES);
	for (size_t i = 0; i < NR_UNWINDER_MAPS; i++) {
		if (u->fds[i] > 0)
			close(u->fds[i]);
	}
	copies__release(u);
	map__clear(&u->readings.map);
	turns__release(&u->turns);
	pools__release(&u->pools);
	vms__release(&u->vms);
	processes__release(&u->processes);
	profile__clear(&u->remarks);
	free(u);
}
