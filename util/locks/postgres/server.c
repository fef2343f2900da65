// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/server.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "bpf_skel/user/user_data.h"
#include "locks/postgres/cluster.h"

#include <time.h>

#define MAX_BACKENDS 16384
/* Its timestamps are microseconds from the year 2000. */
#define EPOCH_SECONDS 946684800LL

/* False if one is missing. */
static bool find_variables(struct pg_server *server, struct binary *binary)
{
	const struct {
		const char *name;
		u64 *addr;
	} wanted[] = {
		{ "ProcGlobal", &server->proc_global },
		{ "PreparedXactProcs", &server->prepared_procs },
		{ "MyBEEntry", &server->my_status },
		{ "pgstat_track_activity_query_size", &server->query_size },
		{ "NBuffers", &server->nr_buffers },
		{ "BufferDescriptors", &server->buffer_descriptors },
		{ "BufferBlocks", &server->buffer_blocks },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		const struct binary_symbol *sym = binary__symbol_named(binary, wanted[i].name);

		if (!sym)
			return false;
		*wanted[i].addr = server->reader.bias + sym->start;
	}
	return true;
}

static void learn(struct pg_server *server, const struct loaded_object *program)
{
	struct binary *binary = program->file->binary;
	struct task_status status;
	struct task_stat stat;

	server->comm = proc__stat(server->postmaster, &stat) ? intern(stat.comm) : NULL;
	server->reader = (struct pg_reader){ server->postmaster, program->bias };
	server->has_own_pids = proc__status(server->postmaster, &status) &&
			       status.own_id != (u32)server->postmaster;
	pg_names__init(&server->names, binary);
	if (find_variables(server, binary))
		server->layout = pg_layout__of(binary);
}

static void forget(struct pg_servers *all, struct pg_server *server)
{
	pg_names__release(&server->names);
	pg_catalog__release(&server->catalog);
	map__clear(&server->our_ids);
	map__remove(&all->by_postmaster, server);
}

struct pg_server *pg_servers__find(const struct pg_servers *all, pid_t postmaster)
{
	struct pg_server *server = map__find(&all->by_postmaster, &postmaster, sizeof(postmaster));

	if (server)
		server->reader.pid = postmaster;
	return server;
}

struct pg_server *pg_servers__get(struct pg_servers *all, pid_t postmaster)
{
	struct pg_server *server = pg_servers__find(all, postmaster);
	u64 space = process__space(postmaster);

	if (!space || (server && server->space == space))
		return server;
	if (server)
		forget(all, server);
	vec__for_each(object, &processes__get(all->processes, space)->objects) {
		if (!object->is_program || !object->file->binary)
			continue;
		server = map__get(&all->by_postmaster, &postmaster, sizeof(postmaster),
				  sizeof(*server));
		server->postmaster = postmaster;
		server->space = space;
		server->catalog.may_connect = postmaster == all->named;
		learn(server, object);
		return server;
	}
	return NULL;
}

/* Where addresses are not random, the clusters of one program look alike. */
static pid_t postmaster_of(struct pg_servers *all, u64 space)
{
	const struct pg_server *server;
	struct task_stat backend;
	pid_t found = 0;
	size_t nr = 0;

	if (proc__stat(space_pid(space), &backend) && cluster__is_server(backend.parent) &&
	    pg_servers__get(all, backend.parent))
		return backend.parent;
	map__for_each(server, &all->by_postmaster) {
		if (shared_space(server->space) == shared_space(space)) {
			found = server->postmaster;
			nr++;
		}
	}
	return nr == 1 ? found : 0;
}

struct pg_server *pg_servers__of_backend(struct pg_servers *all, u64 space)
{
	pid_t *postmaster;

	if (map__size(&all->by_backend) >= MAX_BACKENDS)
		map__clear(&all->by_backend);
	postmaster = map__get(&all->by_backend, &space, sizeof(space), sizeof(*postmaster));
	*postmaster = *postmaster ?: postmaster_of(all, space);
	return pg_servers__find(all, *postmaster);
}

void pg_servers__release(struct pg_servers *all)
{
	struct pg_server *server;

	while ((server = map__next(&all->by_postmaster, NULL)))
		forget(all, server);
	map__clear(&all->by_backend);
	map__clear(&all->objects);
}

bool pg_server__read(const struct pg_server *server, u64 addr, void *to, size_t size)
{
	return process__read(server->reader.pid, addr, to, size) == size;
}

u64 pg_server__number(const struct pg_server *server, u64 addr, size_t size)
{
	return process__read_number(server->reader.pid, addr, size);
}

static void list_ids(struct pg_server *server)
{
	struct task_status status;
	u64_vec pids = {};

	map__clear(&server->our_ids);
	cluster__list_processes(server->postmaster, &pids);
	vec__for_each(pid, &pids) {
		if (proc__status(*pid, &status))
			*(u32 *)map__get(&server->our_ids, &status.own_id, sizeof(u32),
					 sizeof(u32)) = *pid;
	}
	vec__free(&pids);
}

u32 pg_server__our_id(struct pg_server *server, u32 own_id)
{
	struct task_status status;
	const u32 *id;

	if (!server->has_own_pids || !own_id)
		return own_id;
	id = map__find(&server->our_ids, &own_id, sizeof(own_id));
	if (id && (!*id || (proc__status(*id, &status) && status.own_id == own_id)))
		return *id;
	list_ids(server);
	return *(u32 *)map__get(&server->our_ids, &own_id, sizeof(own_id), sizeof(u32));
}

u64 pg_timestamp__to_ns(s64 timestamp)
{
	u64 now = now_ns(), age_us;
	struct timespec wall;
	s64 wall_us;

	if (timestamp <= 0)
		return 0;
	clock_gettime(CLOCK_REALTIME, &wall);
	wall_us = (wall.tv_sec - EPOCH_SECONDS) * 1000000 + wall.tv_nsec / 1000;
	/* The wall clock may have been set since. */
	age_us = wall_us > timestamp ? wall_us - timestamp : 0;
	return now - MIN(age_us, (now - 1) / NSEC_PER_USEC) * NSEC_PER_USEC;
}
