/* SPDX-License-Identifier: GPL-2.0 */
/* Lists the ends of all connections and pipes of this machine: see util/capture/ends.h. */
#ifndef PERF_LOCKS_BPF_SKEL_ENDS_BPF_H
#define PERF_LOCKS_BPF_SKEL_ENDS_BPF_H

#include "bpf_skel/common/ends_data.h"
#include "bpf_skel/common/loop.bpf.h"

#define FMODE_READ 1
#define FMODE_WRITE 2
#define LOOPBACK_NET 127
#define NO_TIMEOUT (~0ULL >> 1)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sock___end {
	struct {
		struct {
			void *net;
		} skc_net;
	} __sk_common;
	long sk_rcvtimeo;
};

struct file___mode {
	unsigned int f_mode;
};

#pragma clang attribute pop

/* Too large for the stack. Only one listing runs at a time. */
static struct end_record listed_end;

static __always_inline __u64 hash_address(const __u8 *address, __u16 port)
{
	const __u64 *words = (const void *)address;

	return ((words[0] * GOLDEN_RATIO + words[1]) * GOLDEN_RATIO + port) * GOLDEN_RATIO;
}

static __always_inline bool read_tcp_end(struct end_record *end, struct sock *sock, __u32 family)
{
	const __u32 *words = (const void *)end->peer_address, ports = ports_of(sock);
	__u64 own, peer, net = 0;

	end->port = ports >> 16;
	end->peer_port = ports;
	end->kind = OBJECT_INET6;
	if (family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
		BPF_CORE_READ_INTO(&end->address, sock, __sk_common.skc_v6_rcv_saddr);
		BPF_CORE_READ_INTO(&end->peer_address, sock, __sk_common.skc_v6_daddr);
	}
	/* Only one end may have its IPv4 address in the form of IPv6. */
	if (family == AF_INET ||
	    (!words[0] && !words[1] && words[2] == __builtin_bswap32(0xffff))) {
		__builtin_memset(end->address, 0, sizeof(end->address));
		__builtin_memset(end->peer_address, 0, sizeof(end->peer_address));
		bpf_core_read(end->address, sizeof(__u32), &sock->__sk_common.skc_rcv_saddr);
		bpf_core_read(end->peer_address, sizeof(__u32), &sock->__sk_common.skc_daddr);
		end->kind = OBJECT_INET;
	}
	/* Each network namespace has these addresses for itself. */
	if (end->peer_address[0] == LOOPBACK_NET ||
	    hash_address(end->address, 0) == hash_address(end->peer_address, 0))
		net = (__u64)BPF_CORE_READ((struct sock___end *)sock, __sk_common.skc_net.net);
	own = hash_address(end->address, end->port);
	peer = hash_address(end->peer_address, end->peer_port);
	end->id = own + (peer ^ peer >> 32) * GOLDEN_RATIO + net;
	end->peer_id = peer + (own ^ own >> 32) * GOLDEN_RATIO + net;
	return end->peer_port;
}

static __always_inline bool read_unix_end(struct end_record *end, struct unix_sock *sock)
{
	struct unix_address *address;
	struct unix_sock *peer;

	if (!bpf_core_type_exists(struct unix_sock))
		return false;
	peer = (void *)BPF_CORE_READ(sock, peer);
	address = BPF_CORE_READ(sock, addr) ?: BPF_CORE_READ(peer, addr);
	end->kind = OBJECT_UNIX;
	end->id = (__u64)sock;
	end->peer_id = (__u64)peer;
	if (address)
		end->length = read_unix_path(end->path, address);
	return peer;
}

static __always_inline bool read_socket_end(struct end_record *end, struct sock *sock)
{
	struct sock___queues *queues = (void *)sock;
	__u32 family = BPF_CORE_READ(sock, __sk_common.skc_family);

	end->has_unread = !!BPF_CORE_READ(queues, sk_receive_queue.qlen);
	end->has_timeout = BPF_CORE_READ((struct sock___end *)sock, sk_rcvtimeo) != NO_TIMEOUT;
	if (family == AF_UNIX)
		return read_unix_end(end, (void *)sock);
	return (family == AF_INET || family == AF_INET6) &&
	       BPF_CORE_READ(queues, sk_protocol) == IPPROTO_TCP && read_tcp_end(end, sock, family);
}

SEC("iter/task_file")
int list_ends(struct bpf_iter__task_file *ctx)
{
	struct file *file = (void *)address_of(ctx->file);
	struct end_record *end = &listed_end;
	struct task_struct *task = ctx->task;
	__u32 type = type_of_file(file), mode = BPF_CORE_READ((struct file___mode *)file, f_mode);
	__u64 inode;

	if (!task || (type != TYPE_SOCKET && type != TYPE_FIFO))
		return 0;
	inode = (__u64)BPF_CORE_READ(file, f_inode);
	__builtin_memset(end, 0, sizeof(*end));
	end->inode = BPF_CORE_READ((struct inode___more *)inode, i_ino);
	end->pid = pid_of(task);
	end->fd = ctx->fd;
	if (type == TYPE_FIFO) {
		end->kind = OBJECT_PIPE;
		/* One that is open for both is taken for a writer by others, and to be read by
		 * itself. */
		end->id = inode + !(mode & FMODE_WRITE);
		end->peer_id = inode + !(mode & FMODE_READ);
	} else if (!read_socket_end(end, sock_of_file(file))) {
		return 0;
	}
	bpf_seq_write(ctx->meta->seq, end, sizeof(*end));
	return 0;
}

#endif
