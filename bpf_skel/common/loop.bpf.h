/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads which clients of an epoll set are waiting to be served: see util/capture/loops.h.
 *
 * The set's list of ready files is walked without its lock, so the walk has a bound. A file stays
 * on that list after it has been served, so each socket's own queue is looked at too.
 */
#ifndef PERF_LOCKS_BPF_SKEL_LOOP_BPF_H
#define PERF_LOCKS_BPF_SKEL_LOOP_BPF_H

#include "bpf_skel/common/loop_data.h"
#include "bpf_skel/common/object.bpf.h"

#define TCP_LISTEN 10
#define IPPROTO_TCP 6
#define MAX_LISTED 1024
/* "[eventpo", the beginning of the name that all such files have. */
#define EPOLL_NAME 0x6f70746e6576655bULL

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct eventpoll {
	struct {
		struct list_head head;
	} wq;
	struct list_head rdllist;
};

struct epitem {
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
};

struct sock___queues {
	struct {
		unsigned char skc_state;
	} __sk_common;
	struct {
		void *next;
		__u32 qlen;
	} sk_receive_queue;
	__u32 sk_ack_backlog;
	__u16 sk_protocol;
};

struct inet_connection_sock {
	struct {
		struct sock *rskq_accept_head;
	} icsk_accept_queue;
};

struct tcp_sock {
	__u32 copied_seq;
};

struct signal_struct___count {
	int nr_threads;
};

#pragma clang attribute pop

struct loop_reading loop_reading;

struct ready_walk {
	struct list_head *at, *head;
};

static __always_inline struct eventpoll *epoll_set_of(__u64 files, __u32 fd)
{
	struct file *file = file_of(files, fd);
	__u64 name = 0;

	bpf_probe_read_kernel(
		&name, sizeof(name),
		BPF_CORE_READ((struct file___more *)file, f_path.dentry, d_name.name));
	return name == EPOLL_NAME ? BPF_CORE_READ(file, private_data) : NULL;
}

static long note_epoll_set(__u32 fd, __u64 *files)
{
	loop_reading.sets |= (__u64) !!epoll_set_of(*files, fd) << (fd % 64);
	return 0;
}

/* A pair of sockets with no address is a program's way to wake itself, and has no client. */
static __always_inline bool read_socket(struct sock *sock, struct ready_socket *out)
{
	struct sock___queues *queues = (void *)sock;
	bool listens = BPF_CORE_READ(queues, __sk_common.skc_state) == TCP_LISTEN;
	__u64 first = (__u64)BPF_CORE_READ(queues, sk_receive_queue.next);
	__u32 nr = BPF_CORE_READ(queues, sk_receive_queue.qlen);
	__u32 family = BPF_CORE_READ(sock, __sk_common.skc_family);

	if (family == AF_UNIX) {
		if (!bpf_core_type_exists(struct unix_sock) ||
		    !BPF_CORE_READ((struct unix_sock *)sock, addr))
			return false;
	} else if ((family != AF_INET && family != AF_INET6) ||
		   BPF_CORE_READ(queues, sk_protocol) != IPPROTO_TCP) {
		return false;
	} else if (listens) {
		struct sock *request = BPF_CORE_READ((struct inet_connection_sock *)sock,
						     icsk_accept_queue.rskq_accept_head);

		first = (__u64)request + ports_of(request);
		nr = BPF_CORE_READ(queues, sk_ack_backlog);
	} else {
		first = BPF_CORE_READ((struct tcp_sock *)sock, copied_seq);
	}
	*out = (struct ready_socket){ (__u64)sock * GOLDEN_RATIO + first, listens ? nr : 0 };
	return nr;
}

static long note_ready(__u32 i, struct ready_walk *walk)
{
	struct list_head *at = walk->at;
	struct epitem *item = (void *)at - bpf_core_field_offset(struct epitem, rdllink);
	struct file *file = BPF_CORE_READ(item, ffd.file);
	__u64 nr = loop_reading.nr_ready;
	struct ready_socket socket;

	if (!at || at == walk->head || nr >= MAX_READY)
		return 1;
	walk->at = BPF_CORE_READ(at, next);
	if (type_of_file(file) == TYPE_SOCKET && read_socket(sock_of_file(file), &socket)) {
		loop_reading.ready[nr % MAX_READY] = socket;
		loop_reading.nr_ready++;
	}
	/* An item that has just been taken off the list leads to itself. */
	return walk->at == at;
}

/* Attached to nothing: the reader runs it, with a struct loop_args. */
SEC("raw_tp")
int read_loop(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	__u64 files = (__u64)BPF_CORE_READ(task, files);
	struct signal_struct___count *signal = (void *)BPF_CORE_READ(task, signal);
	struct eventpoll *set = NULL;
	struct list_head *sleepers;
	struct ready_walk walk;

	loop_reading.sets = loop_reading.nr_threads = loop_reading.nr_ready = 0;
	if (!files || BPF_CORE_READ(task, pid) != (int)ctx[1])
		return 0;
	if (ctx[2] == ANY_EPOLL_SET)
		bpf_loop(64, note_epoll_set, &files, 0);
	else if (!(set = epoll_set_of(files, ctx[2])))
		return 0;
	loop_reading.nr_threads = BPF_CORE_READ(signal, nr_threads);
	if (!set)
		return 0;
	sleepers = __builtin_preserve_access_index(&set->wq.head);
	loop_reading.is_polled = BPF_CORE_READ(sleepers, next) != sleepers;
	walk.head = __builtin_preserve_access_index(&set->rdllist);
	walk.at = BPF_CORE_READ(set, rdllist.next);
	if (!loop_reading.is_polled)
		bpf_loop(MAX_LISTED, note_ready, &walk, 0);
	return 0;
}

#endif
