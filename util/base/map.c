// SPDX-License-Identifier: GPL-2.0
#include "base/map.h"
#include "base/alloc.h"

#include <string.h>

/* Keys are mostly a few words of pointers and ids, so mix a word at a time. */
static unsigned int hash_bytes(const void *key, size_t size)
{
	const char *at = key;
	u64 hash = size, word;

	for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	for (word = 0; size; size--)
		word = word << 8 | (u8)*at++;
	return ((hash ^ word) * 0x9e3779b97f4a7c15ULL) >> 32;
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size))
#define uthash_fatal(msg) out_of_memory()
#include <uthash.h>

struct map_entry {
	UT_hash_handle hh;
	u64 value[]; /* and then the key */
};

static struct map_entry *entry_of(const void *value)
{
	return container_of(value, struct map_entry, value);
}

void *map__find(const struct map *map, const void *key, size_t key_size)
{
	struct map_entry *entry;

	HASH_FIND(hh, map->head, key, key_size, entry);
	return entry ? entry->value : NULL;
}

void *map__add(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	size_t words = (value_size + sizeof(u64) - 1) / sizeof(u64);
	struct map_entry *entry = xzalloc(1, sizeof(*entry) + words * sizeof(u64) + key_size + 1);
	void *own_key = memcpy(entry->value + words, key, key_size);

	HASH_ADD_KEYPTR(hh, map->head, own_key, key_size, entry);
	/* Left to itself it lets a chain grow to ten, and each link is a miss in the caches. */
	if (entry->hh.tbl->num_items > entry->hh.tbl->num_buckets)
		HASH_EXPAND_BUCKETS(hh, entry->hh.tbl, unused);
	return entry->value;
}

void *map__get(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	return map__find(map, key, key_size) ?: map__add(map, key, key_size, value_size);
}

void map__remove(struct map *map, void *value)
{
	struct map_entry *entry = entry_of(value);

	HASH_DEL(map->head, entry);
	free(entry);
}

void map__move_to_end(struct map *map, void *value)
{
	struct map_entry *entry = entry_of(value);
	const UT_hash_handle old = entry->hh;

	if (!old.next)
		return;
	HASH_DEL(map->head, entry);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->head, old.key, old.keylen, old.hashv, entry);
}

void map__clear(struct map *map)
{
	struct map_entry *entry = map->head, *next;

	HASH_CLEAR(hh, map->head);
	for (; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
}

size_t map__size(const struct map *map)
{
	return HASH_COUNT(map->head);
}

void *map__next(const struct map *map, const void *value)
{
	struct map_entry *next = value ? entry_of(value)->hh.next : map->head;

	return next ? next->value : NULL;
}

const void *map__key(const void *value)
{
	return entry_of(value)->hh.key;
}
