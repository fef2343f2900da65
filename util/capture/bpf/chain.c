// SPDX-License-Identifier: GPL-2.0
#include "capture/bpf/chain.h"
#include "capture/bpf/skeleton.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define MARKS_BYTES (NR_MARK_GROUPS * sizeof(struct thread_marks))

static const struct {
	const char *map, *program;
} parts[NR_CHAIN_MAPS] = {
	{ "marks", NULL },
	{ "sched_switch_chain", "on_switch" },
	{ "sched_waking_chain", "on_wakeup" },
};

int probe_chain__join(struct probe_chain *chain, struct bpf_object *object,
		      struct trace_config *cfg, bool is_first)
{
	for (size_t i = 0; i < NR_CHAIN_MAPS; i++) {
		struct bpf_map *map = bpf_object__find_map_by_name(object, parts[i].map);

		if (chain->fds[i] <= 0)
			chain->fds[i] =
				skeleton__create_like(map, i ? CHAIN_SLOTS : NR_MARK_GROUPS);
		if (chain->fds[i] < 0 || bpf_map__reuse_fd(map, chain->fds[i]))
			return -errno;
	}
	if (!chain->marks)
		chain->marks = skeleton__mmap(chain->fds[0], MARKS_BYTES, PROT_READ | PROT_WRITE);
	cfg->is_chained = true;
	if (!is_first) {
		cfg->next_in_chain = __builtin_ffs(~chain->taken);
		chain->taken |= BIT(cfg->next_in_chain - 1);
	}
	return chain->marks ? 0 : -errno;
}

int probe_chain__link(struct probe_chain *chain, struct bpf_object *object,
		      const struct trace_config *cfg)
{
	u32 slot = cfg->next_in_chain - 1;

	for (size_t i = 1; i < NR_CHAIN_MAPS; i++) {
		int fd =
			bpf_program__fd(bpf_object__find_program_by_name(object, parts[i].program));

		if (bpf_map_update_elem(chain->fds[i], &slot, &fd, BPF_ANY))
			return -errno;
	}
	return 0;
}

void probe_chain__leave(struct probe_chain *chain, const struct trace_config *cfg)
{
	u32 slot = cfg->next_in_chain - 1;

	/* Each deletion waits for a grace period. */
	if (!chain || !cfg->next_in_chain || chain->is_ending)
		return;
	for (size_t i = 1; i < NR_CHAIN_MAPS; i++)
		bpf_map_delete_elem(chain->fds[i], &slot);
	chain->taken &= ~BIT(slot);
}

void probe_chain__mark(struct probe_chain *chain, u32 id, enum mark mark)
{
	__atomic_fetch_or(&chain->marks[id % MAX_PIDS / 64].bits[mark], BIT(id % 64),
			  __ATOMIC_SEQ_CST);
}

void probe_chain__release(struct probe_chain *chain)
{
	if (chain->marks)
		munmap(chain->marks, MARKS_BYTES);
	for (size_t i = 0; i < NR_CHAIN_MAPS; i++) {
		if (chain->fds[i] > 0)
			close(chain->fds[i]);
	}
	*chain = (struct probe_chain){};
}
