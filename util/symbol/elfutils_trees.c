// SPDX-License-Identifier: GPL-2.0
/*
 * The archives of elfutils 0.192, which Debian 13 has, call these functions but lack them. Each
 * takes a structure that begins with the root of a tree of libc's. We need none of its locking.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if defined(STATIC_BUILD) && _ELFUTILS_VERSION == 192

#define FORWARD(name)                                                         \
	void *eu_##name(const void *key, void **root, __compar_fn_t compare); \
	void *eu_##name(const void *key, void **root, __compar_fn_t compare)  \
	{                                                                     \
		return name(key, root, compare);                              \
	}

FORWARD(tsearch)
FORWARD(tfind)
FORWARD(tdelete)

void eu_search_tree_init(void **root);
void eu_tdestroy(void **root, void (*release)(void *));
void eu_search_tree_fini(void **root, void (*release)(void *))
	__attribute__((alias("eu_tdestroy")));

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_tdestroy(void **root, void (*release)(void *))
{
	tdestroy(*root, release);
	eu_search_tree_init(root);
}

#endif
