/* SPDX-License-Identifier: GPL-2.0 */
/* Text from outside: making it harmless to print, and reading it by line. */
#ifndef PERF_LOCKS_BASE_TEXT_H
#define PERF_LOCKS_BASE_TEXT_H

#include "base/types.h"

#include <stdio.h>

/*
 * Writes @s with \xNN in place of each byte that is not printable UTF-8, that would reorder a
 * terminal's line, or that is in @also.
 */
void text__write(FILE *out, const char *s, const char *also);
/* The same as a string, which the caller frees. */
char *text__escape(const char *s, const char *also);
/* Escapes only what is not UTF-8, for formats that can carry any character. */
char *text__valid_utf8(const char *s);

/*
 * Of UTF-8, in at most @most bytes and an ellipsis; the caller frees it. Words go from the middle,
 * since both ends of a name tell. One is cut only if it alone takes over half of the room.
 */
char *text__shorten(const char *s, size_t most);
/* The length, up to @most, of the start of @s that ends with a word. The same exception holds. */
size_t text__whole_words(const char *s, size_t most);

bool starts_with(const char *s, const char *prefix);
bool ends_with(const char *s, const char *suffix);
/*
 * Whether a NULL-terminated list has this function, less any leading '_' or '<' and any suffix
 * such as ".constprop.0". An item that ends in '*' is a prefix, and one that begins with '_' is
 * compared with the whole name. A '%' stands for one namespace or none, as in "std::%mutex::lock".
 */
bool function_is_listed(const char *function, const char *const *list);

/* A FILE that builds a string. text__close() returns it, for the caller to free. */
struct text_buffer {
	FILE *file;
	char *data;
	size_t size;
};

FILE *text__open(struct text_buffer *buffer);
char *text__close(struct text_buffer *buffer);

#define LINE_MAX_BYTES 4096

/*
 * Reads the next line that is not blank, without its byte-order mark and outer white space.
 * LF, CRLF and CR all end a line. Returns its length, 0 at the end of the file, -E2BIG for a
 * longer line than fits, or -EILSEQ at a NUL.
 */
int text__read_line(FILE *in, char line[LINE_MAX_BYTES]);
/* The first line of a small file, such as those in /proc. False if there is none. */
bool text__read_file(char line[LINE_MAX_BYTES], const char *fmt, ...) __printf(2, 3);

#endif
