// SPDX-License-Identifier: GPL-2.0
#include "capture/bpf/object_names.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <string.h>

#define MAX_NAMES 16384
/* Of all that is interned. Ports and temporary files never stop coming. */
#define NO_MORE_NAMES_BYTES (MAX_INTERNED_BYTES / 2 * 3)
#define MINOR_BITS 20

/* "/a/b" from "b\0a\0"; the caller frees it. */
static char *join_names(const struct object *object)
{
	size_t end = MIN(object->length, sizeof(object->text));
	struct text_buffer buffer;
	FILE *out = text__open(&buffer);

	fputs(object->is_cut ? "…" : "", out);
	while (end) {
		const char *before = memrchr(object->text, '\0', end - 1);
		size_t start = before ? before + 1 - object->text : 0;

		if (object->text[start] != '/')
			fprintf(out, "/%.*s", (int)(end - start), object->text + start);
		end = start;
	}
	return text__close(&buffer);
}

/* What is left of @path below @root; NULL if it lies elsewhere. */
static const char *below(const char *path, const char *root)
{
	size_t length = root[1] ? strlen(root) : 0;

	return !strncmp(path, root, length) && (!path[length] || path[length] == '/') ?
		       path + length :
		       NULL;
}

/* The kernel's names end at the root of the file system, which may be mounted anywhere. */
static const char *mounted_path(struct object_names *names, const struct object *object,
				const char *path, u32 user)
{
	mount_vec *mounts = map__get(&names->mounts, &object->device, sizeof(u32), sizeof(*mounts));
	u32 major = object->device >> MINOR_BITS, minor = object->device % BIT(MINOR_BITS);

	if (!mounts->nr)
		proc__mounts_of(0, major, minor, mounts);
	if (!mounts->nr && user)
		proc__mounts_of(user, major, minor, mounts);
	vec__for_each(mount, mounts) {
		const char *rest = below(path, mount->root);

		if (rest)
			return internf("%s%s", mount->point[1] || !*rest ? mount->point : "", rest);
	}
	path = *path ? path : "/";
	return mounts->nr ? internf("%s on device %u:%u", path, major, minor) : intern(path);
}

static const char *name_path(struct object_names *names, const struct object *object, u32 user)
{
	char *path = join_names(object);
	const char *name;

	if (object->kind == OBJECT_FILE && !object->is_cut)
		name = mounted_path(names, object, path, user);
	else
		name = intern(*path ? path : "/");
	free(path);
	return name;
}

static const char *name_connection(const struct object *object)
{
	int family = object->kind == OBJECT_INET ? AF_INET : AF_INET6;
	const char *open = family == AF_INET ? "" : "[", *close = family == AF_INET ? "" : "]";
	char own[INET6_ADDRSTRLEN], peer[INET6_ADDRSTRLEN];

	inet_ntop(family, object->address, own, sizeof(own));
	inet_ntop(family, object->peer_address, peer, sizeof(peer));
	if (!object->peer_port)
		return internf("%s%s%s:%u", open, own, close, ntohs(object->port));
	return internf("%s%s%s:%u -> %s%s%s:%u", open, own, close, ntohs(object->port), open, peer,
		       close, ntohs(object->peer_port));
}

const char *object__name_end(const struct object *object)
{
	int length = MIN(object->length, sizeof(object->text));

	if (intern__bytes() > NO_MORE_NAMES_BYTES)
		return NULL;
	switch (object->kind) {
	case OBJECT_PIPE:
		return internf("pipe:[%llu]", object->inode);
	case OBJECT_INET:
	case OBJECT_INET6:
		return name_connection(object);
	default:
		break;
	}
	if (!length)
		return internf("socket:[%llu]", object->inode);
	/* An abstract address begins with a NUL, and is written as ss does. */
	if (!*object->text)
		return internf("@%.*s", length - 1, object->text + 1);
	return intern_n(object->text, length);
}

static const char *name_object(struct object_names *names, const struct object *object, u32 user)
{
	if (object->kind == OBJECT_FILE || object->kind == OBJECT_CGROUP)
		return name_path(names, object, user);
	if (object->kind == OBJECT_TEXT)
		return intern_n(object->text, MIN(object->length, sizeof(object->text)));
	return object__name_end(object);
}

const char *object_names__get(struct object_names *names, int fd, u64 id, u32 user)
{
	const char **name = id ? map__find(&names->by_id, &id, sizeof(id)) : NULL;
	struct object object;

	if (name)
		return *name;
	if (!id || intern__bytes() > NO_MORE_NAMES_BYTES || bpf_map_lookup_elem(fd, &id, &object))
		return NULL;
	/* The mounts too, since a device's number is used again. */
	if (map__size(&names->by_id) >= MAX_NAMES)
		object_names__release(names);
	name = map__add(&names->by_id, &id, sizeof(id), sizeof(*name));
	*name = name_object(names, &object, user);
	return *name;
}

void object_names__release(struct object_names *names)
{
	mount_vec *mounts;

	map__for_each(mounts, &names->mounts)
		vec__free(mounts);
	map__clear(&names->mounts);
	map__clear(&names->by_id);
}
