// SPDX-License-Identifier: GPL-2.0
/* From a runtime's sites to routes: see parking.h. */
#include "runtime/parking.h"
#include "base/text.h"

#include <string.h>

#define WORD ((s32)sizeof(u64))

/* Where rustc puts the key in parking_lot's ThreadData, unless a feature adds fields. */
#define USUAL_WITNESS_OFFSET (-32)

static const struct parking_site *site_of(const struct user_frame *frame)
{
	const char *function = frame->function ?: frame->entry_point;

	runtime__for_each(runtime) {
		for (const struct parking_site *site = runtime->sites;
		     function && site && site->functions; site++) {
			if (function_is_listed(function, site->functions))
				return site;
		}
	}
	return NULL;
}

bool parking__is_site(const struct user_frame *frame)
{
	return site_of(frame);
}

const struct runtime *parking__runtime(const struct parking_site *wanted)
{
	runtime__for_each(runtime) {
		for (const struct parking_site *site = runtime->sites; site && site->functions;
		     site++) {
			if (site == wanted)
				return runtime;
		}
	}
	return NULL;
}

/* The index of the topmost site, as a walk in the kernel finds it; or @nr. */
static size_t find_site(const struct user_frame *const *frames, size_t nr)
{
	for (size_t i = 0; i < MIN(nr, INTERNAL_FRAMES) && runtime__is_internal(frames[i]); i++) {
		if (parking__is_site(frames[i]))
			return i;
	}
	return nr;
}

/* A site may also wait for a lock of the C library, as when it allocates. */
static bool is_for_parking(const struct user_frame *const *frames, size_t nr)
{
	enum primitive inner;

	runtime__find_caller(frames, nr, &inner);
	return inner == PRIMITIVE_FUTEX || lock_kind__is_idle(primitive_kinds[inner]);
}

const struct parking_site *parking__site(const struct user_frame *const *frames, size_t nr)
{
	size_t index = find_site(frames, nr);

	return index < nr && is_for_parking(frames, index) ? site_of(frames[index]) : NULL;
}

static struct binary *binary_at(const struct sleeper *sleeper, size_t index, u64 *addr)
{
	const struct loaded_object *object =
		process__object_at(sleeper->process, sleeper->ips[index] - 1);

	*addr = object ? sleeper->ips[index] - object->bias : 0;
	return object ? object->file->binary : NULL;
}

static struct word_path path_to_argument(const struct sleeper *sleeper, size_t index,
					 unsigned int argument)
{
	u64 addr;
	struct binary *binary = binary_at(sleeper, index, &addr);
	struct kept_value kept =
		binary ? binary__find_argument(binary, addr, argument) : (struct kept_value){};
	s32 excess = kept.excess;

	/* The first frame above it that uses the register has saved it. */
	while (kept.where == KEPT_IN_REGISTER && index) {
		binary = binary_at(sleeper, --index, &addr);
		kept = binary ? binary__find_saved(binary, addr - 1, kept.at) :
				(struct kept_value){};
	}
	if (kept.where == KEPT_IN_REGISTER)
		return (struct word_path){ ORIGIN_REGISTER, kept.at, 0, { -excess } };
	if (kept.where == KEPT_IN_FRAME && index < TOP_WORDS)
		return (struct word_path){ ORIGIN_FRAME, index, 1, { kept.at, -excess } };
	return (struct word_path){};
}

static struct word_path path_to(const struct sleeper *sleeper, size_t index,
				struct word_source source)
{
	struct word_path path = {};

	if (source.argument == FUTEX_ADDRESS)
		path.origin = ORIGIN_FUTEX;
	else if (source.argument)
		path = path_to_argument(sleeper, index, source.argument - 1);
	for (size_t i = 0; i < source.nr_reads; i++)
		path.offsets[path.nr_reads++] += source.offsets[i];
	return path;
}

static u64 frame_base(const struct sleeper *sleeper, size_t index)
{
	struct user_registers regs = sleeper->regs;

	for (size_t i = 0; i <= index; i++)
		arch__unwind_step(
			&regs,
			user_frame__get(sleeper->process, sleeper->namer, sleeper->ips[i])->rule,
			sleeper->read, sleeper->context);
	return regs.sp;
}

/* As follow_path() in parking.bpf.h. */
static u64 follow_path(const struct sleeper *sleeper, const struct word_path *path)
{
	u64 word;

	if (path->origin == ORIGIN_FUTEX)
		word = sleeper->futex;
	else if (path->origin == ORIGIN_REGISTER && sleeper->saved)
		word = sleeper->saved[path->index];
	else if (path->origin == ORIGIN_FRAME)
		word = frame_base(sleeper, path->index);
	else
		return 0;
	word += path->offsets[0];
	for (size_t i = 1; i <= path->nr_reads; i++)
		word = sleeper->read(word, sleeper->context) + path->offsets[i];
	return word;
}

/* The compiler chooses the layout, so it is read off this sleep. */
static struct word_path path_to_witness(const struct sleeper *sleeper,
					const struct parking_route *route)
{
	const struct word_path usual = { ORIGIN_FUTEX, 0, 1, { USUAL_WITNESS_OFFSET } };
	u64 object = address_or_zero(follow_path(sleeper, &route->paths[PATH_OBJECT]));
	struct word_path path = usual;

	if (!object || follow_path(sleeper, &usual) - object < route->witness_span)
		return usual;
	for (path.offsets[0] = -NEAR_FUTEX_BYTES - (s32)(sleeper->futex % WORD);
	     path.offsets[0] < NEAR_FUTEX_BYTES - WORD; path.offsets[0] += WORD) {
		if (follow_path(sleeper, &path) - object < route->witness_span)
			return path;
	}
	return usual;
}

static void lay_route(const struct sleeper *sleeper, size_t index, const struct parking_site *site,
		      struct parking_route *route)
{
	bool is_idle = lock_kind__is_idle(primitive_kinds[site->primitive]);
	struct word_path *paths = route->paths;

	route->parked_as = is_idle ? PARKED_IDLE : PARKED_AS_SITE;
	route->exclusive_mode = site->exclusive_mode;
	route->shared_mode = site->shared_mode;
	route->witness_span = site->witness_span;
	paths[PATH_OBJECT] = path_to(sleeper, index, site->object);
	paths[PATH_LOCK] =
		site->lock.argument ? path_to(sleeper, index, site->lock) : paths[PATH_OBJECT];
	paths[PATH_MODE] = path_to(sleeper, index, site->mode);
	paths[PATH_CONDITION] = path_to(sleeper, index, site->condition);
	if (site->witness == WITNESS_IS_FUTEX)
		paths[PATH_WITNESS].origin = ORIGIN_FUTEX;
	else if (site->witness == WITNESS_NEAR_FUTEX)
		paths[PATH_WITNESS] = path_to_witness(sleeper, route);
}

bool parking__find_route(const struct sleeper *sleeper, struct parking_route *route, u64 *key)
{
	const struct user_frame *frames[INTERNAL_FRAMES];
	size_t nr = MIN(sleeper->nr, INTERNAL_FRAMES), index;
	const struct parking_site *site;

	for (size_t i = 0; i < nr; i++)
		frames[i] = user_frame__get(sleeper->process, sleeper->namer, sleeper->ips[i]);
	index = find_site(frames, nr);
	if (index == nr)
		return false;
	*key = sleeper->process->space;
	for (size_t i = 0; i <= index; i++)
		*key = route_key_step(*key, sleeper->ips[i]);
	memset(route, 0, sizeof(*route));
	site = parking__site(frames, nr);
	if (site && site->primitive != PRIMITIVE_FUTEX)
		lay_route(sleeper, index, site, route);
	return true;
}

struct parked parking__follow(const struct sleeper *sleeper, const struct parking_route *route)
{
	struct parked parked;
	u64 words[NR_PATHS];

	for (size_t i = 0; i < NR_PATHS; i++)
		words[i] = follow_path(sleeper, &route->paths[i]);
	judge_parked(route, words, &parked);
	return parked;
}

enum primitive parking__primitive(const struct parking_site *site, enum parked_as as)
{
	if (!site || as == PARKED_UNTYPED)
		return PRIMITIVE_FUTEX;
	if (as == PARKED_SHARED)
		return PRIMITIVE_READ_LOCK;
	if (as == PARKED_IDLE && !lock_kind__is_idle(primitive_kinds[site->primitive]))
		return PRIMITIVE_CONDVAR;
	return site->primitive;
}
