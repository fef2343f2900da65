/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the current process's virtual machine, its thread there, and the frames of its program. */
#ifndef PERF_LOCKS_BPF_SKEL_VM_BPF_H
#define PERF_LOCKS_BPF_SKEL_VM_BPF_H

#include "bpf_skel/user/spaces.bpf.h"
#include "bpf_skel/vm/machines.h"

/* By first_space(). */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct vm_layout);
} vms SEC(".maps");

/* By first_space() and the thread's own id. An entry is checked at each use. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct space_address);
	__type(value, __u64);
} vm_threads SEC(".maps");

/* A walk's share. It also has room for what would not fit on the stack of a probe. */
struct vm_walk {
	struct vm_layout layout;
	__u64 space, id; /* the first space, and the thread's own id */
	struct vm_cursor cursor, frames;
	struct vm_frame frame;
	struct vm_sleep sleep;
	__u64 thread;
	bool is_known;	 /* the reader has looked at this process */
	bool has_top;	 /* frames has been set */
	bool in_segment; /* the interpreter's frames come next, and then native ones again */
	bool is_inside;	 /* there is glue above the caller */
	bool has_frames; /* one of the program's own has been passed */
};

static __always_inline bool has_vms(void)
{
	struct unwinder_state *state = unwinder();

	return state && state->nr_vms;
}

/* Starts afresh, for the current thread. Returns the kind of its machine. */
__noinline int begin_vm_walk(struct vm_walk *w)
{
	const struct vm_layout *layout = NULL;

	if (!w)
		return VM_NONE;
	if (has_vms()) {
		__u64 space = first_space_of(bpf_get_current_task_btf());

		w->space = space;
		layout = bpf_map_lookup_elem(&vms, &space);
	}
	w->is_known = layout;
	w->has_top = w->in_segment = w->is_inside = w->has_frames = false;
	w->layout.kind = VM_NONE;
	if (layout)
		w->layout = *layout;
	return w->layout.kind;
}

static long try_thread(__u32 i, struct vm_walk **walk)
{
	struct vm_walk *w = *walk;
	__u64 thread = vm_next_thread(&w->layout, &w->cursor);

	if (thread && vm_thread_id(&w->layout, thread) == w->id)
		w->thread = thread;
	return !thread || w->thread;
}

/* The machine's own structure for the current thread, or 0. */
__noinline __u64 find_vm_thread(struct vm_walk *w)
{
	struct vm_walk *walk = w;
	struct space_address key;
	__u64 *known, found;

	if (!w)
		return 0;
	w->id = own_tid();
	key = (struct space_address){ w->space, w->id };
	known = bpf_map_lookup_elem(&vm_threads, &key);
	w->thread = known ? *known : 0;
	if (w->thread && vm_thread_id(&w->layout, w->thread) == w->id)
		return w->thread;
	w->thread = w->cursor.outer = w->cursor.inner = 0;
	bpf_loop(NEWEST_THREADS, try_thread, &walk, 0);
	found = w->thread;
	if (found)
		bpf_map_update_elem(&vm_threads, &key, &found, BPF_ANY);
	return found;
}

/* False if the current thread has none. */
__noinline int list_own_frames(struct vm_walk *w)
{
	if (!w)
		return false;
	w->frames.inner = 0;
	if (find_vm_thread(w))
		vm_list_frames(&w->layout, w->thread, &w->frames);
	return !!w->frames.inner;
}

/* Reads the list's next frame into w->frame, and returns its word; 0 if it is none to show. */
__noinline __u64 next_listed_word(struct vm_walk *w)
{
	if (!w)
		return 0;
	vm_read_frame(&w->layout, &w->frames, &w->frame);
	w->in_segment = !(w->frame.position & ENDS_SEGMENT);
	return w->frame.addr ? vm_word(&w->layout, &w->frame) : 0;
}

#endif
