// SPDX-License-Identifier: GPL-2.0
#include "symbol/kernel_types.h"
#include "base/intern.h"

#include <bpf/btf.h>

static struct btf *shared;
static unsigned int nr_users;

struct btf *kernel_types__get(void)
{
	if (!shared)
		shared = btf__load_vmlinux_btf();
	nr_users += !!shared;
	return shared;
}

void kernel_types__put(const struct btf *btf)
{
	if (!btf || --nr_users)
		return;
	btf__free(shared);
	shared = NULL;
}

u32 kernel_types__find(const char *name, u32 kind)
{
	struct btf *btf = kernel_types__get();
	int id = btf ? btf__find_by_name_kind(btf, name, kind) : 0;

	kernel_types__put(btf);
	return MAX(id, 0);
}

bool kernel_types__has_tracepoint(const char *name)
{
	return kernel_types__find(internf("btf_trace_%s", name), BTF_KIND_TYPEDEF);
}
