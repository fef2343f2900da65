// SPDX-License-Identifier: GPL-2.0
/*
 * Which container a process is in.
 *
 * The kernel has no such thing. But each runtime puts a container's id in the name of its cgroup,
 * and keeps a file on the host that leads from the id to a name. No daemon is asked, since it may
 * be the one that hangs. The host's files are those of process 1, so they are found from inside a
 * container too, if that shares the host's processes.
 */
#include "capture/containers.h"
#include "base/map.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ID_DIGITS 64
#define HEX_DIGITS "0123456789abcdef"
/* A process is moved into its container just after its start, and an id may be used again. */
#define KEEP_NS NSEC_PER_SEC
#define KEEP_ENDED_NS (10 * NSEC_PER_SEC)
#define MAX_KNOWN 65536

/* The kubelet's links, each named POD_NAMESPACE_CONTAINER-ID.log. */
#define KUBERNETES_LOGS "/var/log/containers"
#define DOCKER_CONFIG "/var/lib/docker/containers/%s/config.v2.json"
#define PODMAN_LIST "/var/lib/containers/storage/overlay-containers/containers.json"

struct known {
	const struct container *container;
	u64 time, seen; /* of the last look, and of the last that found the process */
};

static struct map by_pid, by_id;

/* These have names in place of ids. */
static const char *name_in(const char *part, size_t length)
{
	static const struct {
		const char *before, *after;
	} forms[] = { { "lxc.payload.", "" }, { "systemd-nspawn@", ".service" } };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		size_t before = strlen(forms[i].before), after = strlen(forms[i].after);

		if (length > before + after && starts_with(part, forms[i].before) &&
		    starts_with(part + length - after, forms[i].after))
			return intern_n(part + before, length - before - after);
	}
	return NULL;
}

/* Alone, or as in docker-ID.scope and cri-containerd-ID.scope. The monitor is the host's. */
static const char *id_in(const char *part, size_t length)
{
	if (memmem(part, length, "conmon-", strlen("conmon-")))
		return NULL;
	for (size_t at = 0, digits; at < length; at += digits + 1) {
		digits = strspn(part + at, HEX_DIGITS);
		if (digits == ID_DIGITS)
			return intern_n(part + at, ID_DIGITS);
	}
	return NULL;
}

/* The outermost counts, since the host knows no other. */
void container__read_cgroup(struct container *container, const char *line)
{
	for (const char *slash = strchr(line, '/'); slash && !container__identity(container);
	     slash = strchr(slash + 1, '/')) {
		size_t length = strcspn(slash + 1, "/");

		container->id = id_in(slash + 1, length);
		container->name = name_in(slash + 1, length);
	}
}

static int open_in(int root, const char *path)
{
	struct open_how how = { .flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT };

	return syscall(SYS_openat2, root, path, &how, sizeof(how));
}

static json_t *load_json(int root, const char *path)
{
	FILE *in = fdopen(open_in(root, path), "r");
	json_t *json = in ? json_loadf(in, 0, NULL) : NULL;

	if (in)
		fclose(in);
	return json;
}

/* No name in Kubernetes has an underscore. */
static void read_pod(struct container *container, int root)
{
	const char *ending = internf("-%s.log", container->id);
	DIR *logs = fdopendir(open_in(root, KUBERNETES_LOGS));

	for (struct dirent *entry; logs && (entry = readdir(logs));) {
		char *rest = entry->d_name, *pod, *space;

		if (!ends_with(rest, ending))
			continue;
		rest[strlen(rest) - strlen(ending)] = '\0';
		pod = strsep(&rest, "_");
		space = strsep(&rest, "_");
		if (rest) {
			container->pod = internf("%s/%s", space, pod);
			container->name = intern(rest);
		}
	}
	if (logs)
		closedir(logs);
}

static const char *name_in_docker(const char *id, int root)
{
	json_t *config = load_json(root, internf(DOCKER_CONFIG, id));
	const char *name = json_string_value(json_object_get(config, "Name"));

	name = intern(name && *name == '/' ? name + 1 : name);
	json_decref(config);
	return name;
}

static const char *name_in_podman(const char *id, int root)
{
	json_t *all = load_json(root, PODMAN_LIST);
	const char *name = NULL;

	for (size_t i = 0; i < json_array_size(all); i++) {
		const json_t *one = json_array_get(all, i);

		if (!strcmp(json_string_value(json_object_get(one, "id")) ?: "", id))
			name = intern(json_string_value(
				json_array_get(json_object_get(one, "names"), 0)));
	}
	json_decref(all);
	return name;
}

void container__read_names(struct container *container, int root)
{
	read_pod(container, root);
	container->name = container->name ?: name_in_docker(container->id, root);
	container->name = container->name ?: name_in_podman(container->id, root);
}

static void add_names(struct container *container)
{
	struct known *known =
		map__get(&by_id, &container->id, sizeof(container->id), sizeof(*known));

	if (!known->container || (!known->container->name && now_ns() - known->time >= KEEP_NS)) {
		int root = open("/proc/1/root", O_PATH | O_CLOEXEC);

		container__read_names(container, root);
		if (root >= 0)
			close(root);
		*known = (struct known){ .container = intern_bytes(container, sizeof(*container)),
					 .time = now_ns() };
	}
	container->name = known->container->name;
	container->pod = known->container->pod;
}

/* False if the process has ended. */
static bool read_container(u32 pid, struct container *container)
{
	char line[LINE_MAX_BYTES];
	struct task_status status;
	FILE *in;

	snprintf(line, sizeof(line), "/proc/%u/cgroup", pid);
	in = fopen(line, "re");
	if (!in)
		return false;
	while (text__read_line(in, line) > 0)
		container__read_cgroup(container, line);
	fclose(in);
	if (container->id)
		add_names(container);
	if (!proc__status(pid, &status) || !status.own_id)
		return false;
	container->pid = status.own_id == pid ? 0 : status.own_id;
	return true;
}

/* Whoever runs us inside a container knows which. */
static bool is_our_own(const struct container *container)
{
	static struct container own;
	static bool is_read;

	is_read = is_read || read_container(getpid(), &own);
	return !container->pid && container__identity(container) == container__identity(&own);
}

const struct container *containers__find(u32 pid)
{
	struct container container = {};
	u64 now = now_ns();
	struct known *known;

	if (!pid)
		return NULL;
	if (map__size(&by_pid) >= MAX_KNOWN) {
		map__clear(&by_pid);
		map__clear(&by_id);
	}
	known = map__get(&by_pid, &pid, sizeof(pid), sizeof(*known));
	if (known->time && now - known->time < KEEP_NS)
		return known->container;
	known->time = now;
	if (read_container(pid, &container)) {
		known->container = is_our_own(&container) ? NULL : container__intern(container);
		known->seen = now;
	} else if (now - known->seen >= KEEP_ENDED_NS) {
		known->container = NULL;
	}
	return known->container;
}
