// SPDX-License-Identifier: GPL-2.0
#include "target/cgroup.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <ftw.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

#define RESCAN_NS (100 * NSEC_PER_MSEC)

/* By id, which is the inode number of the cgroup's directory. nftw() passes no context. */
static struct map paths;

const char *cgroup__mount_point(void)
{
	static const char *found;
	FILE *mounts = found ? NULL : setmntent("/proc/self/mounts", "re");
	struct mntent *entry;

	while (mounts && !found && (entry = getmntent(mounts))) {
		if (!strcmp(entry->mnt_type, "cgroup2"))
			found = intern(entry->mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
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
	u64 id = st->st_ino;

	if (kind == FTW_D)
		*(const char **)map__get(&paths, &id, sizeof(id), sizeof(char *)) =
			intern(*below ? below : "/");
	return 0;
}

const char *cgroup__path(u64 id)
{
	const char **path = map__find(&paths, &id, sizeof(id));
	static u64 last_scan;

	if (!path && cgroup__mount_point() && now_ns() - last_scan > RESCAN_NS) {
		nftw(cgroup__mount_point(), remember, 16, FTW_PHYS | FTW_MOUNT);
		last_scan = now_ns();
		path = map__get(&paths, &id, sizeof(id), sizeof(*path));
	}
	return path && *path ? *path : internf("cgroup:%llu", id);
}
