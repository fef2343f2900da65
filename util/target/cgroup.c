// SPDX-License-Identifier: GPL-2.0
#include "target/cgroup.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <ftw.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#define RESCAN_NS (100 * NSEC_PER_MSEC)

/* The last waits in a cgroup are read a little after its removal. */
#define KEEP_NS (5 * NSEC_PER_SEC)

struct known_cgroup {
	char *path;	  /* NULL if it was not found */
	u64 missed_since; /* 0 if the last scan found it */
};

/* By id, which is the inode number of the cgroup's directory. nftw() passes no context. */
static struct map known;

const char *cgroup__mount_point(void)
{
	static const char *found;
	if (!found)
		found = proc__mount_point("cgroup2");
	return found;
}

int cgroup__require(const char *option)
{
	if (cgroup__mount_point())
		return 0;
	return fail(
		ENOENT,
		"%s: no cgroup v2 hierarchy is mounted.\nMount one: mount -t cgroup2 none DIRECTORY",
		option);
}

static bool is_cgroup(const char *path, u64 *id)
{
	struct statfs fs;
	struct stat st;

	if (stat(path, &st) || !S_ISDIR(st.st_mode) || statfs(path, &fs) ||
	    fs.f_type != CGROUP2_SUPER_MAGIC)
		return false;
	*id = st.st_ino;
	return true;
}

int cgroup__id(const char *name, u64 *id)
{
	int err = cgroup__require(internf("-G %s", name));

	if (err || is_cgroup(internf("%s/%s", cgroup__mount_point(), name), id) ||
	    (*name == '/' && is_cgroup(name, id)))
		return err;
	return fail(ENOENT, "-G %s: no such cgroup under %s", name, cgroup__mount_point());
}

static int remember(const char *path, const struct stat *st, int kind,
		    struct FTW *at __maybe_unused)
{
	const char *below = path + strlen(cgroup__mount_point());
	struct known_cgroup *cgroup;
	u64 id = st->st_ino;

	if (kind != FTW_D)
		return 0;
	cgroup = map__get(&known, &id, sizeof(id), sizeof(*cgroup));
	cgroup->path = cgroup->path ?: xstrcopy(*below ? below : "/");
	cgroup->missed_since = 0;
	return 0;
}

static void scan(void)
{
	struct known_cgroup *cgroup, *next;
	u64 now = now_ns();

	map__for_each(cgroup, &known)
		cgroup->missed_since = cgroup->missed_since ?: now;
	nftw(cgroup__mount_point(), remember, 16, FTW_PHYS | FTW_MOUNT);
	map__for_each_safe(cgroup, next, &known) {
		if (cgroup->missed_since && now - cgroup->missed_since > KEEP_NS) {
			free(cgroup->path);
			map__remove(&known, cgroup);
		}
	}
}

const char *cgroup__path(u64 id)
{
	const struct known_cgroup *cgroup = map__find(&known, &id, sizeof(id));
	static u64 last_scan;

	if (!cgroup && cgroup__mount_point() && now_ns() - last_scan > RESCAN_NS) {
		scan();
		last_scan = now_ns();
		cgroup = map__get(&known, &id, sizeof(id), sizeof(*cgroup));
	}
	return cgroup && cgroup->path ? intern(cgroup->path) : internf("cgroup:%llu", id);
}

const char *cgroup__of_task(u32 pid)
{
	FILE *in = fopen(internf("/proc/%u/cgroup", pid), "re");
	char line[LINE_MAX_BYTES];
	const char *path = NULL;

	if (!in)
		return NULL;
	while (text__read_line(in, line) > 0) {
		if (starts_with(line, "0::"))
			path = intern(line + strlen("0::"));
	}
	fclose(in);
	return path;
}

bool cgroup__has_task(const u64_vec *ids, u32 pid)
{
	const char *own = ids->nr ? cgroup__of_task(pid) : NULL;

	vec__for_each(id, ids) {
		const char *path = cgroup__path(*id);

		if (own && (own == path || !path[1] || starts_with(own, internf("%s/", path))))
			return true;
	}
	return !ids->nr;
}
