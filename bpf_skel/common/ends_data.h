/* SPDX-License-Identifier: GPL-2.0 */
/* What ends.bpf.h lists of each descriptor that is one end of a connection or a pipe. */
#ifndef PERF_LOCKS_BPF_SKEL_ENDS_DATA_H
#define PERF_LOCKS_BPF_SKEL_ENDS_DATA_H

#include "bpf_skel/common/object_data.h"

struct end_record {
	__u64 id, peer_id; /* the two ends have each other's */
	__u64 inode;
	__u32 pid, fd;
	__u16 port, peer_port;
	__u8 kind; /* enum object_kind */
	__u8 length;
	__u8 has_unread, has_timeout;
	__u8 address[16], peer_address[16];
	char path[112]; /* of a unix socket, with that length */
};

SAME_LAYOUT(struct end_record, 184);

#endif
