/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Names files, sockets and cgroups for the reader.
 *
 * By the time that a record is read, its descriptor may be closed or its process gone. So an object
 * is described here, once, and records carry only its id. Everything is read by address, with no
 * reference held: a thing that has just been freed gives a wrong name at worst.
 */
#ifndef PERF_LOCKS_BPF_SKEL_OBJECT_BPF_H
#define PERF_LOCKS_BPF_SKEL_OBJECT_BPF_H

#include "bpf_skel/common/count.bpf.h"
#include "bpf_skel/common/object_data.h"
#include "bpf_skel/common/object_types.h"

#define MAX_PATH_NAMES 24
#define UNIX_PATH_BYTES 108

/* A program that the reader runs can be interrupted by a probe, so each has a draft of its own. */
enum draft {
	FOR_PROBE,
	FOR_READER,
	/* These probes can be preempted by each other, but none by itself. */
	FOR_FLOCK,
	FOR_RANGE_LOCK,
	FOR_LEASE,
	NR_DRAFTS,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, NR_DRAFTS);
	__type(key, __u32);
	__type(value, struct object);
} object_drafts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct object);
} objects SEC(".maps");

static __always_inline __u64 object_id(__u64 address, __u64 version)
{
	return (address * GOLDEN_RATIO + version) ?: 1;
}

/* NULL if the reader can find it already. */
static __always_inline struct object *draft_object(__u64 id, __u32 draft, enum object_kind kind)
{
	struct object *object;

	if (!cfg.names_objects || bpf_map_lookup_elem(&objects, &id))
		return NULL;
	object = bpf_map_lookup_elem(&object_drafts, &draft);
	if (object) {
		__builtin_memset(object, 0, __builtin_offsetof(struct object, text));
		object->kind = kind;
	}
	return object;
}

static __always_inline __u64 publish_object(__u64 id, struct object *object)
{
	bpf_map_update_elem(&objects, &id, object, BPF_ANY);
	return id;
}

struct climb {
	struct object *object;
	void *at;
};

static __always_inline bool append_name(struct object *object, const void *name)
{
	__u64 length = object->length;
	long added;

	asm volatile("" : "+r"(length));
	if (length >= OBJECT_TEXT_BYTES)
		return false;
	added = bpf_probe_read_kernel_str(object->text + length, OBJECT_NAME_BYTES, name);
	object->length += added > 0 ? added : 0;
	return added > 0;
}

static long climb_dentry(__u32 i, struct climb *climb)
{
	struct dentry *dentry = climb->at, *parent = BPF_CORE_READ(dentry, d_parent);

	/* A file with no directory, such as a memfd, still has a name. */
	if (parent == dentry && i) {
		climb->object->is_cut = false;
		return 1;
	}
	climb->at = parent;
	return !append_name(climb->object, BPF_CORE_READ(dentry, d_name.name));
}

__noinline __u64 object_of_dentry(__u64 address, __u32 draft)
{
	struct dentry *dentry = (void *)address;
	struct inode___more *inode = (void *)BPF_CORE_READ(dentry, d_inode);
	__u64 number = BPF_CORE_READ(inode, i_ino);
	__u64 id = object_id(address, number + BPF_CORE_READ(dentry, d_name.hash_len));
	struct climb climb = { NULL, dentry };

	if (!inode)
		return 0;
	climb.object = draft_object(id, draft, OBJECT_FILE);
	if (!climb.object)
		return id;
	climb.object->inode = number;
	climb.object->device = BPF_CORE_READ(inode, i_sb, s_dev);
	climb.object->is_cut = true;
	if (BPF_CORE_READ(dentry, d_parent) == dentry &&
	    (BPF_CORE_READ((struct inode *)inode, i_mode) & FILE_TYPE) == TYPE_FIFO)
		climb.object->kind = OBJECT_PIPE;
	else
		bpf_loop(MAX_PATH_NAMES, climb_dentry, &climb, 0);
	return publish_object(id, climb.object);
}

/* By any one of its names. */
static __always_inline __u64 object_of_inode(__u64 address, enum draft draft)
{
	__u64 alias = (__u64)BPF_CORE_READ((struct inode___more *)address, i_dentry.first);
	struct dentry___in_union *older = NULL;

	if (!alias)
		return 0;
	if (bpf_core_field_exists(older->d_u.d_alias))
		return object_of_dentry(alias - bpf_core_field_offset(older->d_u.d_alias), draft);
	return object_of_dentry(alias - bpf_core_field_offset(struct dentry, d_alias), draft);
}

static __always_inline __u64 inode_number_of(struct sock *sock)
{
	struct inode___more *inode = (void *)BPF_CORE_READ(sock, sk_socket, file, f_inode);

	return BPF_CORE_READ(inode, i_ino);
}

/* Returns its length. It follows the family. */
static __always_inline __u32 read_unix_path(char *path, struct unix_address *address)
{
	bpf_probe_read_kernel(path, UNIX_PATH_BYTES,
			      (void *)address + bpf_core_type_size(struct unix_address) +
				      sizeof(__u16));
	return BPF_CORE_READ(address, len) - sizeof(__u16);
}

static __always_inline void describe_unix(struct object *object, struct unix_sock *sock)
{
	struct unix_sock *peer;
	struct unix_address *address;

	if (!bpf_core_type_exists(struct unix_sock))
		return;
	peer = (void *)BPF_CORE_READ(sock, peer);
	address = BPF_CORE_READ(sock, addr) ?: BPF_CORE_READ(peer, addr);
	object->kind = OBJECT_UNIX;
	if (address)
		object->length = read_unix_path(object->text, address);
}

/* Both ports, each in the network's order; for a connection's other end, they change places. */
static __always_inline __u32 ports_of(struct sock *sock)
{
	return (__u32)__builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_num)) << 16 |
	       BPF_CORE_READ(sock, __sk_common.skc_dport);
}

__noinline __u64 object_of_socket(__u64 address, __u32 draft)
{
	struct sock *sock = (void *)address;
	__u32 family = BPF_CORE_READ(sock, __sk_common.skc_family), ports = ports_of(sock);
	__u64 number = inode_number_of(sock), id = object_id(address, number << 32 | ports);
	struct object *object = draft_object(id, draft, OBJECT_SOCKET);

	if (!object)
		return id;
	object->inode = number;
	object->port = ports >> 16;
	object->peer_port = ports;
	if (family == AF_UNIX) {
		describe_unix(object, (void *)sock);
	} else if (family == AF_INET) {
		object->kind = OBJECT_INET;
		bpf_core_read(object->address, sizeof(__u32), &sock->__sk_common.skc_rcv_saddr);
		bpf_core_read(object->peer_address, sizeof(__u32), &sock->__sk_common.skc_daddr);
	} else if (family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
		object->kind = OBJECT_INET6;
		BPF_CORE_READ_INTO(&object->address, sock, __sk_common.skc_v6_rcv_saddr);
		BPF_CORE_READ_INTO(&object->peer_address, sock, __sk_common.skc_v6_daddr);
	}
	return publish_object(id, object);
}

static __always_inline __u32 type_of_file(struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE;
}

static __always_inline struct sock *sock_of_file(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

static __always_inline __u64 object_of_file(struct file *file, enum draft draft)
{
	if (type_of_file(file) == TYPE_SOCKET)
		return object_of_socket((__u64)sock_of_file(file), draft);
	return object_of_dentry((__u64)BPF_CORE_READ((struct file___more *)file, f_path.dentry),
				draft);
}

/* NULL if @fd is no open descriptor in the table at @files. */
static __always_inline struct file *file_of(__u64 files, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ((struct files_struct *)files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(__u64), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static long climb_kernfs(__u32 i, struct climb *climb)
{
	struct kernfs_node___named *node = climb->at, *parent;
	struct kernfs_node___rcu *newer = climb->at;

	if (bpf_core_field_exists(newer->__parent))
		parent = BPF_CORE_READ(newer, __parent);
	else
		parent = BPF_CORE_READ(node, parent);
	climb->object->is_cut = parent != NULL;
	climb->at = parent;
	return !parent || !append_name(climb->object, BPF_CORE_READ(node, name));
}

/* In whichever hierarchy the cgroup is. */
static __always_inline __u64 object_of_cgroup(struct cgroup *cgroup)
{
	struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);
	__u64 id = object_id((__u64)node, BPF_CORE_READ(node, id));
	struct climb climb = { draft_object(id, FOR_PROBE, OBJECT_CGROUP), node };

	if (!climb.object)
		return id;
	bpf_loop(MAX_PATH_NAMES, climb_kernfs, &climb, 0);
	return publish_object(id, climb.object);
}

/* A string of the current task. Each call gives a new object, named by @time. */
static __always_inline __u64 object_of_text(__u64 address, __u64 time)
{
	__u64 id = object_id(address, time);
	struct object *object = draft_object(id, FOR_PROBE, OBJECT_TEXT);
	long length;

	if (!object)
		return 0;
	length = bpf_probe_read_user_str(object->text, sizeof(object->text), (void *)address);
	object->length = length;
	return length > 1 ? publish_object(id, object) : 0;
}

#endif
