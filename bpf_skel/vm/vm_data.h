/* SPDX-License-Identifier: GPL-2.0 */
/* What the probes and the reader share about virtual machines: see util/runtime/vm.h. */
#ifndef PERF_LOCKS_BPF_SKEL_VM_DATA_H
#define PERF_LOCKS_BPF_SKEL_VM_DATA_H

#include "bpf_skel/pthread/parking_data.h"

enum vm_kind {
	VM_NONE,
	VM_CPYTHON,
	VM_HOTSPOT,
	VM_CRUBY,
};

/* Addresses in the process, and then the offsets of members. */
struct cpython_layout {
	__u64 interpreters; /* the head of their list */
	__u64 gil;
	__u64 type_type;
	__u16 next_interpreter, first_thread;
	__u16 next_thread, thread_id, top_frame;
	__u16 id_in_pthread; /* if not 0, thread_id is a pthread_t, which has the id there */
	__u16 c_frame;	     /* if not 0, top_frame is a member of what this one points to */
	__u16 code, previous, instruction, owner;
	__u16 is_entry; /* if 0, an extra frame marks each entry from C */
	/* If not 0, a frame is an object, is entered from C, and has its instruction's number. */
	__u16 globals, instruction_shift;
	__u16 file_name, lines, bytecode, code_version;
	__u16 has_parking_lot;
	/* The rest is 0 unless it is free-threaded. */
	__u16 copy_index, code_copies; /* a thread may run a copy of the bytecode */
	__u16 thread_state, object_mutex, object_type, type_name;
};

struct hotspot_layout {
	__u64 thread_list;
	__u64 interpreter_start, interpreter_end;
	__u64 heap_base, class_base;
	__u64 class_of_classes;
	__u64 stale_bits, color_bits; /* ZGC's variables, which tell how to read a reference */
	__u16 nr_threads, threads;
	__u16 next_thread; /* if not 0, the threads are linked, and in no array */
	__u16 os_thread, thread_id, thread_object, pending_monitor;
	__u16 monitor_object, monitor_owner;
	__u16 const_method, method_name, class_name, mirrored_class;
	__u16 park_blocker, native_thread, exclusive_owner; /* fields of Java objects */
	__u8 has_handles; /* between a thread or a monitor and its object */
	__u8 has_narrow_references, heap_shift;
	__u8 has_narrow_classes, class_shift;
	__u8 class_in_mark; /* if not 0, the class is in an object's first word from this bit on */
};

struct cruby_layout {
	__u64 main_thread;  /* the pointer to it */
	__u64 threads;	    /* the head of their list */
	__u64 gvl, running; /* the second is its pointer to the thread that has it */
	__u32 own_pid;
	__u16 gvl_bytes;
	__u16 thread_link, context, thread_id, queue_link, awaited_mutex;
	__u16 native_thread; /* if not 0, thread_id is a member of what this one points to */
	__u16 stack, stack_size, top_frame, frame_bytes;
	__u16 body, location, called_id;
	__u16 data, mutex_owner;
	__u16 fiber_thread;  /* if not 0, a mutex's owner is a fiber, which has its thread there */
	__u16 wakes_for_gvl; /* a waiter is woken once it has the GVL, and not by the release */
};

struct vm_layout {
	__u32 kind;
	__u32 pid;
	__u64 salt;		    /* of its words. The reader changes it when it forgets them */
	__u64 code_start, code_end; /* of what it generates */
	union {
		struct cpython_layout cpython;
		struct hotspot_layout hotspot;
		struct cruby_layout cruby;
	};
};

/* An interpreter's positions are places in the bytecode, with this bit on the last of a segment. */
#define ENDS_SEGMENT (1U << 31)

enum hotspot_position {
	IN_METHOD,	 /* the address is that of a Method, which the interpreter runs */
	AT_RETURN,	 /* an address in generated code */
	AT_INTERRUPTION, /* the same, one past the start of an instruction that has not run */
	WHERE_IS_CHECK,	 /* no frame: its rule tells how far off that code's check lies */
	OF_CLASS,	 /* no frame: the address is that of the class of a monitor's object */
	OF_MIRROR,	 /* the same, where the object is that class itself */
};

/* The memory at an address may be used again. The check tells whether it has been. */
struct vm_frame {
	__u64 addr; /* 0 if there is nothing to show */
	__u32 check, position;
	__u64 scope; /* where its name may be looked up. It is no part of its word */
};

/* Where the frames are in a list, one with this address stands for all generated code. */
#define GENERATED_CODE (~0ULL)

/* A thread that is asleep. */
struct vm_sleep {
	__u64 thread; /* the machine's own structure, if vm_notes_waits_in_thread() */
	__u64 futex, sp;
	__u32 id;
	__u32 is_at_mutex; /* of the C library */
};

#define MAX_VM_FRAMES 160

/* The interpreter's frames, for the sample that follows. */
struct user_vm_frames {
	struct user_record head;
	__u64 nr;
	struct vm_frame frames[MAX_VM_FRAMES];
};

/* Asks the reader for the name of a class. */
struct user_vm_class {
	struct user_record head;
	__u64 space;
	struct vm_frame class;
};

struct vm_wait {
	__u64 lock;
	__u64 owner;	/* in the machine's own terms: see vm__owner() */
	__u32 as;	/* enum parked_as */
	__u32 is_aside; /* no release ends this sleep: it is on the way to or from one */
};

/* Goes through the threads, the newest first, from all zeros; or through the frames of one. */
struct vm_cursor {
	__u64 outer, inner;
};

SAME_LAYOUT(struct vm_layout, 136);
SAME_LAYOUT(struct user_vm_frames, 3864);
SAME_LAYOUT(struct user_vm_class, 48);

static inline __u64 vm_word(const struct vm_layout *vm, const struct vm_frame *frame)
{
	__u64 word = route_key_step(vm->salt, frame->addr);

	return route_key_step(word, (__u64)frame->check << 32 | frame->position) | WORD_IS_MANAGED;
}

/* Copies from the process, and gives zeros for what cannot be read. */
#ifdef __bpf__
#define vm_read(vm, addr, to, size) bpf_probe_read_user(to, size, (void *)(addr))
#define VM_READER static __always_inline
#else
void vm_read(const struct vm_layout *vm, __u64 addr, void *to, __u32 size);
#define VM_READER static inline
#endif

VM_READER __u64 vm_u64(const struct vm_layout *vm, __u64 addr)
{
	__u64 value;

	vm_read(vm, addr, &value, sizeof(value));
	return value;
}

VM_READER __u32 vm_u32(const struct vm_layout *vm, __u64 addr)
{
	__u32 value;

	vm_read(vm, addr, &value, sizeof(value));
	return value;
}

VM_READER __u8 vm_u8(const struct vm_layout *vm, __u64 addr)
{
	__u8 value;

	vm_read(vm, addr, &value, sizeof(value));
	return value;
}

#endif
