/* SPDX-License-Identifier: GPL-2.0 */
/* What a thread waits on, or a lock guards: see object.bpf.h. */
#ifndef PERF_LOCKS_BPF_SKEL_OBJECT_DATA_H
#define PERF_LOCKS_BPF_SKEL_OBJECT_DATA_H

#include "bpf_skel/common/lock_data.h"

#define OBJECT_TEXT_BYTES 256
#define OBJECT_NAME_BYTES 128
#define MAX_OBJECTS 4096

enum object_kind {
	/* Their text is the names from the last one up to the root, each ended by a NUL. */
	OBJECT_FILE,
	OBJECT_CGROUP,
	OBJECT_TEXT, /* a path, as the program gave it */
	OBJECT_PIPE,
	OBJECT_UNIX, /* its text is the address of either end, if there is one */
	OBJECT_INET,
	OBJECT_INET6,
	OBJECT_SOCKET,
};

struct object {
	__u64 inode;
	__u32 device; /* in the kernel's encoding */
	__u16 port, peer_port;
	__u8 address[16], peer_address[16];
	__u16 length; /* of the text */
	__u8 kind;
	__u8 is_cut; /* the names end before the root */
	char text[OBJECT_TEXT_BYTES + OBJECT_NAME_BYTES];
};

SAME_LAYOUT(struct object, 440);

#endif
