// SPDX-License-Identifier: GPL-2.0
#include "locks/kernel/describe.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "capture/bpf/features.h"
#include "locks/kernel/naming.h"
#include "symbol/kernel_types.h"
#include "symbol/members.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#define OFFSET_MASK ((1U << LABEL_OFFSET_BITS) - 1)

static const char *const structures[NR_REACHABLE] = {
	"",
	"task_struct",
	"mm_struct",
	"files_struct",
	"fs_struct",
	"signal_struct",
	"sighand_struct",
	"file",
	"inode",
	"pipe_inode_info",
	"socket",
	"sock",
	"super_block",
};

struct place_names {
	const char *member, *cache, *in_cache;
};

int kernel_names__init(struct kernel_names *names, const struct trace_opts *opts)
{
	names->opts = opts;
	if (!(opts->capture & CAPTURE_ADDR))
		return 0;
	names->btf = kernel_types__get();
	if (!names->btf && feature__present(FEATURE_BTF))
		return fail_errno("cannot read the kernel's BTF");
	if (!names->btf)
		return features__require(BIT(FEATURE_BTF), "name kernel locks");
	for (int i = IN_TASK; i < NR_REACHABLE; i++) {
		names->types[i] = members__structure(names->btf, structures[i]);
		if (names->types[i])
			names->config.size[i] = MIN(names->types[i]->size, OFFSET_MASK);
	}
	names->config.wanted = true;
	names->config.has_slab_lookup =
		btf__find_by_name_kind(names->btf, "bpf_get_kmem_cache", BTF_KIND_FUNC) > 0;
	vec__for_each(item, &opts->filter->locks) {
		if (!filter__is_member(*item))
			continue;
		names->config.filters = true;
		if (opts->sources != BIT(SOURCE_KERNEL))
			continue;
		if (**item == '&' && !names->config.has_slab_lookup)
			return fail(
				ENOTSUP,
				"-L %s: this kernel cannot tell an address's slab cache; Linux 6.13 can",
				*item);
		if (strchr(*item, '.') && **item != '&' && !members__exists(names->btf, *item))
			return fail(
				ENOENT,
				"-L %s: the kernel has no such structure and member; -l shows the names",
				*item);
	}
	return 0;
}

void kernel_names__release(struct kernel_names *names)
{
	kernel_symbols__close(names->symbols);
	kernel_types__put(names->btf);
	vec__free(&names->run_queues);
	map__clear(&names->places);
	map__clear(&names->in_run_queue);
}

void kernel_counter__configure(struct kernel_counter *kc, struct kernel_names *names,
			       struct naming_config *config)
{
	struct trace_config *cfg = kc->con.cfg;

	kc->names = names;
	*config = names->config;
	cfg->long_key = config->wanted || (names->opts->capture & CAPTURE_USER_STACK);
	for (u32 flags = 0; flags <= LCB_F_ALL; flags++) {
		if (!filter__passes_type(names->opts->filter, lock_type__of_kernel_flags(flags)))
			cfg->type_filter |= BIT(flags);
	}
	/* Beside another source's names, a kernel lock is told by its caller, unless -l asks. */
	cfg->by_lock = config->wanted;
}

static struct kernel_names *names_of(struct lock_contention *con)
{
	return container_of(con, struct kernel_counter, con)->names;
}

struct named_stack kernel_counter__name_stack(struct lock_contention *con, const u64 *words,
					      size_t nr)
{
	struct kernel_names *names = names_of(con);
	struct named_stack named = {};

	named.has_caller = kernel__name_stack(names->symbols, names->opts, words, nr, &named.stack);
	/* The rest was shed. */
	if (nr == 1 && trace_opts__depth(names->opts) > 1)
		named.stack = stack__mark_cut(named.stack);
	return named;
}

static void name_place(struct kernel_names *names, int caches_fd, const struct lock_place *place,
		       struct place_names *found)
{
	u64 id = place->detail & ~(u64)OFFSET_MASK;
	u32 offset = place->detail & OFFSET_MASK;
	struct slab_cache cache;

	if (place->label)
		found->member = members__lock_at(
			names->btf,
			names->types[(place->label >> LABEL_OFFSET_BITS) % NR_REACHABLE],
			place->label & OFFSET_MASK);
	if (!id || bpf_map_lookup_elem(caches_fd, &id, &cache))
		return;
	found->cache = intern_n(cache.name, sizeof(cache.name));
	found->in_cache = internf("&%s+0x%x", found->cache, offset);
	if (!found->member && cache.users <= 1)
		found->member =
			members__lock_in_cache(names->btf, found->cache, cache.object_size, offset);
}

static const char *name_in_run_queue(struct kernel_names *names, u32 offset)
{
	const char **name = map__find(&names->in_run_queue, &offset, sizeof(offset));

	if (!name) {
		name = map__add(&names->in_run_queue, &offset, sizeof(offset), sizeof(*name));
		*name = members__lock_at(names->btf, names->run_queue, offset);
	}
	return *name;
}

static const char *name_by_address(struct kernel_names *names, u64 addr)
{
	vec__for_each(rq, &names->run_queues) {
		if (names->run_queue && addr - *rq < names->run_queue->size)
			return name_in_run_queue(names, addr - *rq);
	}
	return names->symbols ? kernel_symbols__lock_name(names->symbols, addr) : NULL;
}

const char *kernel_counter__name_lock(struct lock_contention *con, u64 addr)
{
	return name_by_address(names_of(con), addr);
}

bool kernel_names__name_lock(struct kernel_names *names, int caches_fd, u32 type,
			     const struct lock_place *place, struct row_key *row)
{
	struct place_names *found;
	const char *own;

	if (type == TYPE_VMA)
		row->lock = intern("vm_area_struct.vm_refcnt");
	else if (type == TYPE_FOLIO)
		row->lock = intern(place->label == FOLIO_IS_WRITTEN ? "PG_writeback" : "PG_locked");
	if (is_silent(type))
		return false;
	own = place->detail ? NULL : name_by_address(names, row->addr);
	found = map__find(&names->places, place, sizeof(*place));
	if (!found) {
		found = map__add(&names->places, place, sizeof(*place), sizeof(*found));
		name_place(names, caches_fd, place, found);
	}
	row->lock = own ?: found->member ?: found->in_cache;
	row->cache = found->cache;
	return row->lock && !own;
}

static void name_lock(struct lock_contention *con, const struct contention_key *key,
		      struct row_key *row)
{
	struct kernel_names *names = names_of(con);
	const struct lock_place place = { key->detail, key->label };
	u8 yes = 1;

	if (kernel_names__name_lock(names, lock_contention__map_fd(con, "slab_caches"), key->type,
				    &place, row) &&
	    names->config.filters && filter__rejects_name(names->opts->filter, row))
		bpf_map_update_elem(lock_contention__map_fd(con, "unwanted"), &place, &yes,
				    BPF_NOEXIST);
}

enum cause_kind kernel__cause(u32 type, u64 label)
{
	if (type == TYPE_FOLIO && label != FOLIO_IS_HELD)
		return CAUSE_DISK;
	return is_freeze_wait(type, label) ? CAUSE_STOPPED : CAUSE_UNKNOWN;
}

static bool asks_for(const struct filter *filter, enum lock_kind kind)
{
	return filter->types.nr && filter__passes_type(filter, lock_kind__type(kind));
}

u32 kernel__silent_waits(const struct trace_opts *opts)
{
	u32 wanted = opts->capture & CAPTURE_CAUSES ? SILENT_FOLIO_LOCK | SILENT_VMA : 0;

	if (asks_for(opts->filter, KIND_KERNEL_FOLIO))
		wanted |= SILENT_FOLIO_LOCK | SILENT_FOLIO_IO;
	if (asks_for(opts->filter, KIND_KERNEL_VMA))
		wanted |= SILENT_VMA;
	return wanted;
}

bool kernel__is_clean_up(const struct trace_opts *opts, const struct stack *stack)
{
	if (opts->purpose == FOR_TABLES || opts->keeps_rows)
		return false;
	for (size_t i = 0; stack && i < stack->depth; i++) {
		if (starts_with(stack->frames[i].name, "bpf_map_free"))
			return true;
	}
	return false;
}

bool kernel_counter__describe(struct lock_contention *con, const struct contention_key *key,
			      const struct named_stack *stack __maybe_unused, struct row *row)
{
	row->key.type = lock_type__of_kernel_flags(key->type);
	if (key->lock)
		name_lock(con, key, &row->key);
	return true;
}
