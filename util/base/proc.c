// SPDX-License-Identifier: GPL-2.0
#include "base/proc.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define HASTY_NICE (-10)
/* Less than any that the kernel gives by itself, and enough for what is urgent. */
#define SHORT_SLICE_NS 690000

#define DELETED " (deleted)"

/* As proc(5) numbers them. */
#define PF_FORKNOEXEC 0x40

enum stat_field {
	FIELD_STATE = 3,
	FIELD_PARENT,
	FIELD_FLAGS = 9,
	FIELD_THREADS = 20,
	FIELD_START_TIME = 22,
	FIELD_START_CODE = 26,
	FIELD_END_CODE,
	FIELD_START_STACK,
	NR_FIELDS,
};

/* The thread's own file: the process's would be summed over all its threads. */
static FILE *open_task_file(pid_t id, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", id, id, name);
	return fopen(path, "re");
}

bool task_stat__parse(struct task_stat *stat, const char *text)
{
	/* The name stands in parentheses, and may hold any byte. */
	const char *name = strchr(text, '('), *name_end = name ? strrchr(name, ')') : NULL;
	const char *at = name_end;
	u64 fields[NR_FIELDS] = {};

	for (int i = FIELD_STATE; at && i < NR_FIELDS; i++) {
		at = strchr(at + 1, ' ');
		fields[i] = at ? strtoull(at, NULL, 10) : 0;
	}
	if (!at)
		return false;
	*stat = (struct task_stat){
		.state = name_end[2],
		.is_fork = fields[FIELD_FLAGS] & PF_FORKNOEXEC,
		.parent = fields[FIELD_PARENT],
		.nr_threads = fields[FIELD_THREADS],
		.start_time = fields[FIELD_START_TIME],
		.start_code = fields[FIELD_START_CODE],
		.end_code = fields[FIELD_END_CODE],
		.start_stack = fields[FIELD_START_STACK],
	};
	memcpy(stat->comm, name + 1, MIN((size_t)(name_end - name - 1), sizeof(stat->comm) - 1));
	return true;
}

bool proc__stat(pid_t id, struct task_stat *stat)
{
	FILE *in = open_task_file(id, "stat");
	char text[1024];

	if (!in)
		return false;
	text[fread(text, 1, sizeof(text) - 1, in)] = '\0';
	fclose(in);
	return task_stat__parse(stat, text);
}

bool task_status__parse(struct task_status *status, FILE *in)
{
	char *line = NULL;
	size_t room = 0;

	*status = (struct task_status){};
	while (getline(&line, &room, in) > 0) {
		u64 last = strtoull(strrchr(line, '\t') ?: "", NULL, 10);

		if (starts_with(line, "Tgid:"))
			status->pid = last;
		else if (starts_with(line, "Pid:") || starts_with(line, "NSpid:"))
			status->own_id = last;
		else if (starts_with(line, "voluntary_ctxt") ||
			 starts_with(line, "nonvoluntary_ctxt"))
			status->switches += last;
	}
	free(line);
	return status->pid;
}

bool proc__status(pid_t id, struct task_status *status)
{
	FILE *in = open_task_file(id, "status");
	bool found = in && task_status__parse(status, in);

	if (in)
		fclose(in);
	return found;
}

pid_t proc__process_of(pid_t id)
{
	struct task_status status;

	return proc__status(id, &status) ? status.pid : 0;
}

void proc__hasten_thread(void)
{
	if (getpriority(PRIO_PROCESS, gettid()) == 0)
		setpriority(PRIO_PROCESS, gettid(), HASTY_NICE);
}

void proc__shorten_slice(void)
{
	/* The first members of struct sched_attr, which older C libraries lack. */
	struct {
		u32 size, policy;
		u64 flags;
		s32 nice;
		u32 priority;
		u64 runtime, deadline, period;
	} attr;

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) || attr.policy != SCHED_OTHER)
		return;
	attr.runtime = SHORT_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

u64 proc__nr_threads(void)
{
	char line[LINE_MAX_BYTES];
	const char *slash = text__read_file(line, "/proc/loadavg") ? strchr(line, '/') : NULL;

	return slash ? strtoull(slash + 1, NULL, 10) : 0;
}

bool proc__is_gone(pid_t id)
{
	return kill(id, 0) && errno == ESRCH;
}

struct cpu_times proc__cpu_times(void)
{
	u64 user = 0, nice = 0, system = 0, idle = 0, iowait = 0, irq = 0, softirq = 0;
	u64 tick = NSEC_PER_SEC / sysconf(_SC_CLK_TCK);
	FILE *in = fopen("/proc/stat", "re");
	u64 switches = 0;
	char *line = NULL;
	size_t size;

	if (!in)
		return (struct cpu_times){};
	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote them */
	if (fscanf(in, "cpu %llu %llu %llu %llu %llu %llu %llu", &user, &nice, &system, &idle,
		   &iowait, &irq, &softirq) != 7)
		tick = 0;
	while (!switches && getline(&line, &size, in) > 0) {
		if (starts_with(line, "ctxt "))
			switches = strtoull(line + strlen("ctxt "), NULL, 10);
	}
	free(line);
	fclose(in);
	return (struct cpu_times){ (user + nice + system + idle + iowait + irq + softirq) * tick,
				   (idle + iowait) * tick, switches };
}

void proc__list(pid_t pid, u64_vec *ids)
{
	struct dirent *entry;
	char path[64];
	DIR *dir;
	u64 id;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	dir = opendir(pid ? path : "/proc");
	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		if (parse_number(entry->d_name, 1, INT_MAX, &id))
			vec__push(ids, id);
	}
	closedir(dir);
}

const char *proc__mount_point(const char *type)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const char *found = NULL;
	struct mntent *entry;

	if (!mounts)
		return NULL;
	while (!found && (entry = getmntent(mounts))) {
		if (!strcmp(entry->mnt_type, type))
			found = intern(entry->mnt_dir);
	}
	endmntent(mounts);
	return found;
}

/* The kernel writes a space, a tab, a newline and a backslash in octal. */
static const char *unescape(char *path)
{
	char *to = path;

	for (const char *from = path; *from; to++) {
		bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		*to = is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') :
				  *from;
		from += is_escape ? 4 : 1;
	}
	return intern_n(path, to - path);
}

void proc__mounts_of(pid_t id, u32 major, u32 minor, mount_vec *mounts)
{
	FILE *in = id ? open_task_file(id, "mountinfo") : fopen("/proc/self/mountinfo", "re");
	char *line = NULL, device[32];
	size_t room = 0;

	snprintf(device, sizeof(device), "%u:%u", major, minor);
	while (in && getline(&line, &room, in) > 0) {
		char *rest = line, *fields[5];

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&rest, " ");
		if (fields[4] && !strcmp(fields[2], device))
			vec__push(mounts,
				  (struct mount){ unescape(fields[3]), unescape(fields[4]) });
	}
	free(line);
	if (in)
		fclose(in);
}

bool mapping__parse(struct mapping *mapping, char *line)
{
	char perms[5] = "";
	int path = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%llx-%llx %4s %llx %*s %llu %n", &mapping->start, &mapping->end, perms,
		   &mapping->offset, &mapping->inode, &path) != 5)
		return false;
	mapping->is_code = perms[2] == 'x';
	mapping->path = line + path;
	if (ends_with(mapping->path, DELETED))
		mapping->path[strlen(mapping->path) - strlen(DELETED)] = '\0';
	return true;
}
