/* SPDX-License-Identifier: GPL-2.0 */
/* What the C libraries have in common: the functions that take locks of the library's own. */
#ifndef PERF_LOCKS_RUNTIME_NATIVE_LIBC_H
#define PERF_LOCKS_RUNTIME_NATIVE_LIBC_H

#include "runtime/runtime.h"

#define STDIO_FUNCTIONS                                                                          \
	"printf", "vprintf", "fprintf", "vfprintf*", "printf_chk", "vprintf_chk", "fprintf_chk", \
		"puts", "fputs", "putc", "fputc", "putchar", "fwrite", "perror", "fflush",       \
		"fclose", "fgets", "getc", "fgetc", "getchar", "ungetc", "fread", "getline",     \
		"getdelim", "scanf", "fscanf", "vfscanf*", "isoc99_fscanf", "fseek", "fseeko*",  \
		"ftell", "ftello*", "rewind", "feof", "ferror", "clearerr", "flockfile",         \
		"funlockfile"

#define MALLOC_FUNCTIONS                                                             \
	"malloc", "calloc", "realloc", "free", "cfree", "memalign", "aligned_alloc", \
		"posix_memalign"

#define TIME_FUNCTIONS                                                                    \
	"tzset", "localtime", "localtime_r", "gmtime", "gmtime_r", "mktime", "timelocal", \
		"strftime", "strftime_l"

/* Any FILE but the three standard ones. */
#define STREAM_LOCK_NAME "stdio_stream"

/* glibc_locks.c: for struct runtime. */
const char *glibc__name_variable(struct binary *binary, u64 addr);
const char *glibc__name_allocated(enum primitive primitive, u64 addr);
/* Where the slow path of the library's own locks starts; or 0. */
u64 glibc__inner_wait(struct binary *library);
/* The id of the thread that has a stream's lock; 0 if the lock is of another kind. */
u32 glibc__stream_owner(const struct futex_wait *wait);

#endif
