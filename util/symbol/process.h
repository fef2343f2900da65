/* SPDX-License-Identifier: GPL-2.0 */
/* The files that running programs have mapped. They stay open, so names outlive the programs. */
#ifndef PERF_LOCKS_SYMBOL_PROCESS_H
#define PERF_LOCKS_SYMBOL_PROCESS_H

#include "base/map.h"
#include "base/vec.h"
#include "symbol/binary.h"

#include <sys/types.h>

#define VDSO_NAME "[vdso]"

struct runtime;
struct vm;

struct mapped_file {
	struct binary *binary; /* NULL if it is no ELF file */
	const char *name;      /* without its directory */
	int fd;
	int root_fd; /* of the container that it was found in; or 0 */
	u32 pins;    /* while there are any, it is kept even if no process maps it */
	bool in_use;
	bool is_installed_library; /* a shared one, in a directory of the system or of packages */
	/* For the owner's use. */
	bool is_seen, has_no_probe_sites, libc_is_known, has_no_vm;
	const struct runtime *libc, *vm;
	struct map lock_names;
	struct map thread_functions; /* see runtime__find_worker() */
	struct map goroutine_names;  /* by the address of the function that each began with */
	struct map frames;	     /* by the file's own addresses */
};

struct loaded_object {
	struct mapped_file *file;
	u64 bias;	/* from the file's addresses to the process's */
	u64 start, end; /* with its variables */
	bool is_program;
	/* The program, or a library that it needs: loaded before any fork, and never unloaded. */
	bool is_linked;
	/* In a gap between another's segments, which are aligned for larger pages than ours. */
	bool is_nested;
};

struct process {
	u64 space;			   /* see space_id() */
	VEC(struct loaded_object) objects; /* by address */
	u64 code_start, code_end;	   /* of the program itself */
	pid_t pid;			   /* whose maps these are */
	u64 read_time;
	u64 end_time; /* when it was first found to have ended */
	/* Its forks may need it for their names: see process_prune.c. */
	bool represents_forks;
	bool was_read_again;
	bool was_locked;   /* when its maps were last wanted, so they were not read */
	const char *role;  /* for the owner's use */
	struct map frames; /* for the owner's use; cleared if an object goes away */
	/* Those of its virtual machine, which outlives it. */
	struct vm *vm;
	const struct map *managed_frames;
};

/* All zeros is an empty one. */
struct processes {
	struct map by_space;
	struct map files;   /* by device, inode and time of change */
	struct map lenders; /* by shared space: the struct process * that its forks borrow from */
	struct map testers; /* by pid: see process_locked.c */
	size_t kept;	    /* by the last pruning */
	u64 prune_time;
	u64 patience_ns;   /* for an mmap_lock, if not the usual */
	u64 unlocked_time; /* when that process was last found so */
	pid_t unlocked_pid;
	/* Optional: what code the process of that first space has unloaded. */
	struct unloads (*unloads_of)(const struct processes *all, u64 space);
	/* Optional: by its name, whether a library is never unloaded, however it was loaded. */
	bool (*is_permanent)(const char *file);
};

/* The first space of a running process; 0 if it is gone or cannot be read. */
u64 process__space(pid_t pid);
/* Whether it runs a program that we may not read. */
bool process__is_forbidden(pid_t pid);
#define FORBIDDEN_NOTE                                                                  \
	"another user's program cannot be read, so its locks and callers are unknown: " \
	"run it as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
/* Copies from its memory, and returns how many bytes there were. */
size_t process__read(pid_t tid, u64 addr, void *to, size_t size);
/* The number of @size bytes, at most 8, that lies there; 0 if it cannot be read. */
u64 process__read_number(pid_t tid, u64 addr, size_t size);
/* A process that we have seen, or NULL. */
struct process *processes__find(const struct processes *all, u64 space);
/* Reads the process's maps, by way of its thread @tid, unless that was done just now. */
struct process *processes__update(struct processes *all, u64 space, pid_t tid);
/* A process that we have seen, or else one that is read now. */
struct process *processes__get(struct processes *all, u64 space);
/* The file at @path, which is opened if it is not yet; NULL if it cannot be. */
struct mapped_file *processes__open(struct processes *all, const char *path, const char *name);
/* The same for the program that a process runs. Its maps are not read. */
struct mapped_file *processes__open_program(struct processes *all, pid_t pid);
/* What the process has unloaded so far, and whether any of that came after @space. */
struct unloads processes__unloads(const struct processes *all, u64 space);
bool processes__era_is_past(const struct processes *all, u64 space);
/* The process that has this first space, in its present era. */
struct process *processes__get_current(struct processes *all, u64 space);
/* Offers its objects to the forks of its run that end before they are read. */
void processes__offer(struct processes *all, struct process *process);
/* Now and then, forgets the processes that have ended, and closes the files that only they had. */
void processes__prune(struct processes *all);
void processes__release(struct processes *all);

/* Whether to read the process now would be to hang with it. It may take a moment to tell. */
bool processes__is_locked(struct processes *all, pid_t pid, pid_t tid);
/* For who has just seen that it is not. */
void processes__note_unlocked(struct processes *all, pid_t pid);
void processes__forget_locked(struct processes *all);
#define LOCKED_MEMORY_NOTE \
	"a process's mmap_lock is taken, so its own stacks and locks could not be read"

/* Adds what /proc/@tid/maps shows to a process whose code_start is set. */
bool process__read_objects(struct process *process, struct processes *all, pid_t tid);
const struct loaded_object *process__object_at(const struct process *process, u64 addr);
/* "name" or "name+0x40" of the variable at @addr, interned; or NULL. */
const char *process__variable_at(const struct process *process, u64 addr);

#endif
