// SPDX-License-Identifier: GPL-2.0
/* The locks of a running PostgreSQL server. */
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/bpf/skeleton.h"
#include "locks/postgres/cluster.h"
#include "locks/postgres/names.h"
#include "locks/postgres/objects.h"
#include "locks/postgres/probes.h"
#include "capture/query.h"
#include "locks/postgres/target.h"
#include "locks/postgres/watcher.h"

#include "postgres.skel.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define MAX_STATEMENTS 262144
#define READS_PER_SEARCH 10
/* Of the statements of waiters, and as many of holders. */
#define SAMPLES_PER_SECOND 250

/* A search for a server that has started goes through all processes. */
static const struct pace search_pace = { 500 * NSEC_PER_MSEC, 10 * NSEC_PER_SEC, 1000, 0 };

struct statement {
	const char *text;
	u64 used_in; /* the read that last needed it, or 0 */
};

struct postgres_source {
	struct user_source user;
	struct postgres_bpf *skel; /* NULL while there is no server, and while the trace samples */
	const struct trace_opts *opts;
	const struct evlist *evlist;
	struct source_context *context;
	struct cluster cluster;
	struct pg_traced traced;
	bool is_awaited; /* see cluster__is_awaited() */
	bool is_stopped;
	struct pacer searches;
	pid_t refused; /* the postmaster that could not be traced */
	struct pg_servers servers;
	struct pg_watcher watcher;
	u64 postmaster_space;
	struct mapped_file *server;
	struct pg_names names;
	struct map statements; /* by record id */
	u64 nr_reads;
	bool misses_buffer_locks, misses_buffer_holds;
	bool lacks_modes; /* some wait has had none */
};

static struct postgres_source *postgres_of(struct user_source *user)
{
	return container_of(user, struct postgres_source, user);
}

static void add_sample(struct postgres_source *pg, const struct postgres_text *text)
{
	const struct statement_sample sample = { .stamp.time = text->head.id,
						 .since = pg_timestamp__to_ns(text->started),
						 .query = query__without_literals(text->text) };

	window__add_statement(pg->context->window, text->head.tid, &sample);
}

static void on_record(struct user_source *user, const struct user_record *record)
{
	const struct postgres_text *text = (const void *)record;
	struct postgres_source *pg = postgres_of(user);
	struct statement *statement;

	if (text->kind == TEXT_TRANCHE && *text->text) {
		pg_names__learn_tranche(&pg->names, text->space, record->id, text->text);
	} else if (text->kind == TEXT_TITLE) {
		processes__get(user->processes, text->space)->role = pg_backend_kind(text->text);
	} else if (text->kind == TEXT_SAMPLE && *text->text && text->started &&
		   intern__bytes() < MAX_INTERNED_BYTES) {
		add_sample(pg, text);
	} else if (text->kind == TEXT_QUERY && *text->text) {
		statement = map__get(&pg->statements, &record->id, sizeof(record->id),
				     sizeof(*statement));
		statement->text = query__without_literals(text->text);
	}
}

static const struct user_ops user_ops = {
	.locking = &(struct locking_code){ .find_caller = pg_probes__find_caller,
					   .is_locking = pg_probes__is_locking },
	.on_record = on_record,
};

static struct pg_reader reader_of(struct postgres_source *pg, u64 space)
{
	const struct process *process = processes__get(pg->user.processes, space);

	vec__for_each(object, &process->objects) {
		if (object->is_program)
			return (struct pg_reader){ process->pid, object->bias };
	}
	return (struct pg_reader){};
}

static const char *lock_name(struct postgres_source *pg, const struct contention_key *key)
{
	const u64 spaces[] = { key->space, pg->postmaster_space };
	bool heavy = key->type == PG_HEAVYWEIGHT;
	const char *name = NULL;

	for (size_t i = 0;
	     !name && i < ARRAY_SIZE(spaces) && shared_space(spaces[i]) == shared_space(key->space);
	     i++)
		name = heavy ? pg_names__lock_tag(&pg->names, reader_of(pg, spaces[i]),
						  (u8)(key->label >> 8)) :
			       pg_names__tranche(&pg->names, reader_of(pg, spaces[i]), key->space,
						 key->label);
	if (name)
		return name;
	return heavy ? internf("locktag:%u", (u8)(key->label >> 8)) :
		       internf("tranche:%llu", key->label);
}

static const char *object_of(struct postgres_source *pg, const struct contention_key *key,
			     const char *type)
{
	u64 rest = key->label >> LABEL_FIELDS_SHIFT;
	const struct pg_tag tag = { .field = { key->lock, key->lock >> 32, rest },
				    .last_field = rest >> 32,
				    .type = key->label >> 8 };
	struct pg_server *server = pg->cluster.whole_binary ?
					   pg_servers__of_backend(&pg->servers, key->space) :
					   pg_servers__find(&pg->servers, pg->cluster.postmaster);

	return pg_object__name(&pg->servers, server, type, &tag, 0);
}

static const char *statement_of(struct postgres_source *pg, u64 id)
{
	struct statement *statement = map__find(&pg->statements, &id, sizeof(id));

	if (!statement)
		return intern(id ? "(statement lost)" : "(no statement)");
	statement->used_in = pg->nr_reads + 1;
	return statement->text;
}

static bool describe(struct lock_contention *con, const struct contention_key *key,
		     const struct named_stack *stack __maybe_unused, struct row *row)
{
	static const enum lock_kind kinds[] = {
		[PG_EXCLUSIVE] = KIND_POSTGRES_LWLOCK_WRITE,
		[PG_SHARED] = KIND_POSTGRES_LWLOCK_READ,
		[PG_EITHER] = KIND_POSTGRES_LWLOCK,
		[PG_HEAVYWEIGHT] = KIND_POSTGRES_HEAVYWEIGHT,
	};
	struct postgres_source *pg = postgres_of(container_of(con, struct user_source, con));
	const struct process *backend = processes__find(pg->user.processes, key->space);

	row->key.type = lock_kind__type(kinds[key->type % ARRAY_SIZE(kinds)]);
	row->key.lock = lock_name(pg, key);
	pg->lacks_modes |= key->type == PG_EITHER && key->measure == MEASURE_WAIT;
	row->backend = backend ? backend->role : NULL;
	if (key->type == PG_HEAVYWEIGHT) {
		row->key.mode = pg_lock_mode_name(key->label & 0xff);
		row->key.addr = 0;
		if (con->cfg->by_lock)
			row->key.object = object_of(pg, key, row->key.lock);
	}
	if ((con->capture & CAPTURE_QUERY) && key->measure == MEASURE_WAIT)
		row->key.query = statement_of(pg, key->detail);
	return true;
}

static bool is_release(struct lock_contention *con __maybe_unused, const struct named_stack *stack)
{
	return !pg_probes__wakes_as_waiter(stack->stack);
}

static u32 traits(const struct contention_key *key, const struct named_stack *stack __maybe_unused)
{
	if (key->type == PG_HEAVYWEIGHT)
		return STAYS_QUEUED;
	return key->type == PG_SHARED ? 0 : READERS_OVERTAKE;
}

static const struct contention_ops contention_ops = {
	.source = SOURCE_POSTGRES,
	.job = "trace PostgreSQL's locks",
	.name_user_stack = user_source__name_stack,
	.describe = describe,
	.catch_up = user_source__catch_up,
	.is_release = is_release,
	.traits = traits,
};

static int open_server(struct postgres_source *pg, const char **label)
{
	char path[PATH_MAX];
	pid_t postmaster = pg->cluster.postmaster;

	*label = intern(realpath(pg->cluster.binary, path) ?: pg->cluster.binary);
	pg->server = processes__open(pg->user.processes, pg->cluster.binary, "postgres");
	if (!pg->server)
		return fail(ENOEXEC, "%s cannot be read as a program", *label);
	pg->server->pins++;
	pg->misses_buffer_locks = pg_probes__miss_buffer_locks(pg->server->binary);
	pg->misses_buffer_holds = (pg->user.opts->capture & CAPTURE_HOLDS) &&
				  pg_probes__buffers_lock_apart(pg->server->binary);
	pg_names__init(&pg->names, pg->server->binary);
	pg->postmaster_space = process__space(postmaster);
	if (pg->postmaster_space)
		pg_names__preload(&pg->names, reader_of(pg, pg->postmaster_space));
	if (pg->postmaster_space && (pg->user.opts->capture & CAPTURE_ADDR))
		pg_servers__get(&pg->servers, postmaster);
	return 0;
}

/* To the file, and not to a process: a probe in the postmaster alone would see no backend. */
static int attach(struct postgres_source *pg, const struct probe_sites *sites)
{
	const struct {
		struct bpf_program *program;
		const char *name;
	} probes[] = {
		{ pg->skel->progs.lwlock_wait_done, "lwlock__wait__done" },
		{ pg->skel->progs.lock_wait_done, "lock__wait__done" },
		{ pg->skel->progs.lwlock_wait_start, "lwlock__wait__start" },
		{ pg->skel->progs.lock_wait_start, "lock__wait__start" },
	};
	const char *path = internf("/proc/self/fd/%d", pg->server->fd);
	int err = uprobes__attach(&pg->user.uprobes, pg->server, 0, sites);

	if (err)
		return fail(-err, "cannot %s: cannot attach uprobes: %s%s", contention_ops.job,
			    strerror(-err),
			    features__is_admin() ? "" :
						   ".\nThis kernel may ask for CAP_SYS_ADMIN.");
	for (size_t i = 0; !err && i < ARRAY_SIZE(probes); i++) {
		if (!bpf_program__autoload(probes[i].program))
			continue;
		err = lock_contention__keep_link(&pg->user.con,
						 bpf_program__attach_usdt(probes[i].program, -1,
									  path, "postgresql",
									  probes[i].name, NULL),
						 probes[i].name);
	}
	return err;
}

static int load(struct postgres_source *pg, const struct evlist *evlist, const char *label)
{
	struct binary *binary = pg->server->binary;
	const struct pg_layout *layout = pg_layout__of(binary);
	u32 capture = pg->user.opts->capture;
	u64 postmaster = pg->cluster.postmaster;
	struct evlist backends = { .cpus = evlist->cpus,
				   .cgroups = evlist->cgroups,
				   .pid_ns = evlist->pid_ns,
				   .pids = { &postmaster, !pg->cluster.whole_binary, 1 } };
	struct probe_sites sites = {};
	struct bpf_program *program;
	bool by_usdt = pg_probes__use_usdt(binary);
	int err;

	pg->user.con = LOCK_CONTENTION_INIT(&contention_ops, pg->skel);
	pg->user.con.cfg->children_only = true;
	pg->skel->rodata->by_query = capture & CAPTURE_QUERY;
	bpf_program__set_autoload(pg->skel->progs.on_wakeup, capture & CAPTURE_HOLDER);
	bpf_program__set_autoload(pg->skel->progs.on_switch, capture & CAPTURE_HOLDER);
	uprobes__init(&pg->user.uprobes, pg->skel->progs.on_call);
	bpf_object__for_each_program(program, pg->skel->obj) {
		if (!strcmp(bpf_program__section_name(program), "usdt"))
			bpf_program__set_autoload(program, by_usdt);
	}
	pg->skel->rodata->tries_in_sleep = pg_probes__tries_in_sleep(binary);
	if (pg->skel->rodata->tries_in_sleep)
		bpf_program__set_autoload(pg->skel->progs.lock_wait_start, false);
	err = pg_probes__find_variables(binary, label, (void *)&pg->skel->rodata->variables);
	pg->skel->rodata->wait_flags = layout ? layout->wait_flags : 0;
	if ((capture & CAPTURE_CAUSES) && pg->skel->rodata->variables.my_status)
		pg->skel->rodata->sample_gap_ns =
			NSEC_PER_SEC / SAMPLES_PER_SECOND * sysconf(_SC_NPROCESSORS_ONLN);
	err = err ?: pg_probes__find_sites(binary, label, by_usdt, capture, &sites);
	/* Buffers' locks are many, so they are told apart only when that is asked for. */
	pg->user.con.cfg->by_lock = (capture & CAPTURE_ADDR) || pg->user.opts->on_event;
	err = err ?: user_source__prepare(&pg->user, &backends, PG_LOCKING_FRAMES);
	err = err ?: user_source__attach(&pg->user, &backends);
	err = err ?: attach(pg, &sites);
	probe_sites__release(&sites);
	return err;
}

static int explain_absence(const struct trace_opts *opts, const struct evlist *evlist)
{
	const char *lack = evlist->watched.nr ? internf("-p %d: not a PostgreSQL process",
							evlist->watched.at->id) :
						"no PostgreSQL server is running";

	if (opts->sources == BIT(SOURCE_POSTGRES))
		return fail(ESRCH, "%s", lack);
	pr_warn("%s, so that source is left out", lack);
	return 0;
}

static int set_up(struct postgres_source *pg, const struct trace_opts *opts)
{
	int err = user_source__init(&pg->user, &user_ops, opts, pg->context, contention_ops.job);
	const char *label;

	pg->servers.processes = pg->user.processes;
	/* No server is logged in to only because it runs on this machine. */
	if (opts->pgdata || opts->binary || pg->evlist->watched.nr ||
	    opts->sources == BIT(SOURCE_POSTGRES))
		pg->servers.named = pg->cluster.postmaster;
	err = err ?: open_server(pg, &label);
	/* A backend that never waits may hold what the others wait for. */
	if (!err && (opts->capture & CAPTURE_CAUSES) && pg->cluster.postmaster)
		cluster__list_processes(pg->cluster.postmaster, &pg->context->window->to_follow);
	if (err || pg->context->is_sampling)
		return err;
	if (opts->capture & CAPTURE_HOLDS)
		pr_warn("--hold probes every LWLock, which can halve the throughput of each server that runs from %s",
			label);
	pg->skel = skeleton__open(postgres);
	return pg->skel ? load(pg, pg->evlist, label) : fail_errno("cannot open the BPF object");
}

static void drop_probes(struct postgres_source *pg)
{
	user_source__release(&pg->user);
	postgres_bpf__destroy(pg->skel);
	pg->skel = NULL;
	pg->user = (struct user_source){ pg->user.source, .opts = pg->opts,
					 .processes = pg->user.processes };
}

static void tear_down(struct postgres_source *pg)
{
	drop_probes(pg);
	pg_names__release(&pg->names);
	pg_servers__release(&pg->servers);
	map__clear(&pg->statements);
	if (pg->server)
		pg->server->pins--;
}

/* The next server may run from a new file, so all is done afresh for it. */
static void forget_server(struct postgres_source *pg)
{
	tear_down(pg);
	*pg = (struct postgres_source){ .user.source = pg->user.source,
					.opts = pg->opts,
					.evlist = pg->evlist,
					.context = pg->context,
					.traced = pg->traced,
					.is_awaited = true };
}

static int postgres__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			     struct source_context *context, struct source **out)
{
	struct postgres_source *pg;
	struct cluster cluster;
	int err = features__require(BIT(FEATURE_PRIVILEGE) | BIT(FEATURE_UPROBES),
				    contention_ops.job);

	err = err ?: cluster__find(&cluster, opts, evlist);
	if (err)
		return err == -ESRCH ? explain_absence(opts, evlist) : err;
	pg = xzalloc(1, sizeof(*pg));
	*out = &pg->user.source;
	pg->evlist = evlist;
	pg->context = context;
	pg->cluster = cluster;
	pg->opts = opts;
	pg->is_awaited = cluster__is_awaited(opts, evlist);
	pg->traced = (struct pg_traced){ &pg->cluster, &pg->servers };
	context->for_finder[SOURCE_POSTGRES] = &pg->traced;
	return pg->is_awaited && !cluster.postmaster ? 0 : set_up(pg, opts);
}

static void postgres__start(struct source *src, struct window *window)
{
	if (postgres_of(user_source__of(src))->skel)
		user_source__start(src, window);
}

static bool has_stopped(const struct postgres_source *pg)
{
	return !pg->postmaster_space ||
	       process__space(pg->cluster.postmaster) != pg->postmaster_space;
}

static void take_up(struct postgres_source *pg, pid_t postmaster)
{
	char path[64];
	int fd;

	/* One that fails to start may be gone at any moment, and its file with it. */
	snprintf(path, sizeof(path), "/proc/%d/exe", postmaster);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	forget_server(pg);
	pg->cluster = (struct cluster){ postmaster, .binary = internf("/proc/self/fd/%d", fd) };
	if (set_up(pg, pg->opts)) {
		forget_server(pg);
		pg->refused = postmaster;
	} else {
		postgres__start(&pg->user.source, pg->context->window);
		pr_debug("tracing the server at pid %d", postmaster);
	}
	close(fd);
	if (pg->server && (pg->opts->capture & CAPTURE_CAUSES) && pg->evlist->pids.nr)
		profile__note(
			&pg->user.remarks,
			"since the restart, only the server's own locks are traced; with -a or "
			"-G, its waits in the kernel would be too");
}

/* For the end of the server that is traced, or else for the start of one. */
static void search(struct postgres_source *pg)
{
	u64 now = now_ns(), spent = thread_cpu_ns();
	pid_t postmaster = 0;
	size_t nr = 0;

	if (!pg->is_awaited || pg->is_stopped || now < pg->searches.next)
		return;
	if (pg->server)
		pg->user.source.needs_read = has_stopped(pg);
	else if (pg->opts->pgdata)
		postmaster = cluster__started_on(pg->opts->pgdata);
	else
		postmaster = cluster__only_one_in(pg->evlist, &nr);
	spent = thread_cpu_ns() - spent;
	if (nr > 1)
		profile__note_gap(&pg->user.remarks, SEVERAL_CLUSTERS);
	if (postmaster && postmaster != pg->refused)
		take_up(pg, postmaster);
	pacer__charge(&pg->searches, &search_pace, now, spent);
}

static void postgres__poll(struct source *src)
{
	struct postgres_source *pg = postgres_of(user_source__of(src));

	search(pg);
	if (!pg->skel)
		return;
	if ((pg->opts->capture & CAPTURE_CAUSES) && !pg->is_stopped)
		pg_watcher__poll(&pg->watcher, &pg->servers, pg->cluster.postmaster,
				 pg->context->window);
	user_source__poll(src);
}

static void add_notes(struct postgres_source *pg, struct profile *into)
{
	if (pg->lacks_modes && pg->skel && !pg->skel->bss->wait_mode_offset)
		profile__note(
			into,
			"the modes of LWLock waits were not found in this server's memory, so their type is plain lwlock; a build with --enable-dtrace tells them");
	if (pg->misses_buffer_locks)
		profile__note_gap(
			into,
			"this server's locks on the contents of buffers are no LWLocks, and are not traced");
	else if (pg->misses_buffer_holds)
		profile__note(into,
			      "this server's locks on the contents of buffers are no LWLocks, "
			      "so their waits are timed but not their holds");
	if (pg->watcher.problem)
		profile__note_gap(into, pg->watcher.problem);
	if (pg_objects__are_full(&pg->servers) && !(pg->user.opts->capture & CAPTURE_CAUSES))
		profile__note(into, "there were too many transactions, rows or keys to name each; "
				    "the later ones share rows");
}

/* Probes are set in a file, so a server that is started after an upgrade has none. */
static bool follows_binary(struct postgres_source *pg, struct profile *into)
{
	struct stat named, probed;

	if (fstat(pg->server->fd, &probed))
		return true;
	/* A name under /proc goes with its process, while the file stays. */
	if (stat(pg->cluster.binary, &named) ? probed.st_nlink : same_file(&named, &probed))
		return true;
	profile__note(
		into,
		internf("%s has been replaced: servers that start from the new file are not traced, "
			"and the trace ends with the last of the others",
			pg->cluster.binary));
	return pg->nr_reads % READS_PER_SEARCH || cluster__run_from(&probed);
}

static int read_server(struct postgres_source *pg, struct profile *into)
{
	struct source *src = &pg->user.source;
	struct statement *statement, *next;
	int err = pg->skel ? user_source__read(src, into) : 0;

	profile__merge_notes(into, &pg->user.remarks);
	/* An event may need a statement one read before the statistics do. */
	map__for_each_safe(statement, next, &pg->statements) {
		if ((statement->used_in && statement->used_in < pg->nr_reads) ||
		    map__size(&pg->statements) > MAX_STATEMENTS)
			map__remove(&pg->statements, statement);
	}
	pg->nr_reads++;
	add_notes(pg, into);
	if (pg->user.con.has_handed_over)
		drop_probes(pg);
	if (pg->cluster.whole_binary) {
		src->has_ended |= !follows_binary(pg, into);
	} else if (has_stopped(pg) && !pg->is_awaited) {
		profile__note(into, "the PostgreSQL server has stopped");
		src->has_ended = true;
	} else if (has_stopped(pg) && !pg->is_stopped) {
		profile__note(
			into,
			"the PostgreSQL server has stopped; it is traced again when it starts");
		forget_server(pg);
	}
	return err;
}

static int postgres__read(struct source *src, struct profile *into)
{
	struct postgres_source *pg = postgres_of(user_source__of(src));

	if (pg->server)
		return read_server(pg, into);
	profile__merge_notes(into, &pg->user.remarks);
	if (pg->refused)
		profile__note_gap(into, "a PostgreSQL server has started, but cannot be traced");
	else if (pg->opts->pgdata)
		profile__note(into,
			      "no server runs on that data directory; it is traced when it starts");
	return 0;
}

static void postgres__look_at(struct source *src, u32 id, struct present *present)
{
	if (postgres_of(user_source__of(src))->skel)
		user_source__look_at(src, id, present);
}

/* It stays, to tell the looks which server is meant, and when that stops or starts. */
static bool postgres__hand_over(struct source *src)
{
	if (postgres_of(user_source__of(src))->skel)
		user_source__hand_over(src);
	return false;
}

static void postgres__stop(struct source *src)
{
	struct postgres_source *pg = postgres_of(user_source__of(src));

	pg->is_stopped = true;
	if (pg->skel)
		user_source__stop(src);
}

static void postgres__finish(struct source *src)
{
	struct postgres_source *pg = postgres_of(user_source__of(src));

	pg->context->for_finder[SOURCE_POSTGRES] = NULL;
	tear_down(pg);
	free(pg);
}

const struct source_ops postgres_source = {
	.choose_target = pg_target__choose,
	.check = pg_target__check,
	.prepare = postgres__prepare,
	.start = postgres__start,
	.poll = postgres__poll,
	.read = postgres__read,
	.look_at = postgres__look_at,
	.hand_over = postgres__hand_over,
	.stop = postgres__stop,
	.finish = postgres__finish,
};
