// SPDX-License-Identifier: GPL-2.0
#include "base/text.h"
#include "base/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

/* The length of the character at @s, or 0 if it is not UTF-8. */
static int decode(const u8 *s, u32 *code)
{
	static const u32 least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int len = *s < 0x80 ? 1 : *s < 0xc0 ? 0 : *s < 0xe0 ? 2 : *s < 0xf0 ? 3 : *s < 0xf8 ? 4 : 0;

	*code = len == 1 ? *s : *s & (0x7f >> len);
	for (int i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (s[i] & 0x3f);
	}
	if (*code < least[len] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return len;
}

static bool is_control(u32 code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Without @also, control characters pass. */
static void escape(FILE *out, const char *s, const char *also)
{
	while (*s) {
		u32 code;
		int len = decode((const u8 *)s, &code);
		bool plain = len && !(also && (is_control(code) || strchr(also, *s)));

		for (int i = 0; i < (len ?: 1); i++, s++) {
			if (plain)
				putc_unlocked(*s, out);
			else
				fprintf(out, "\\x%02x", (u8)*s);
		}
	}
}

void text__write(FILE *out, const char *s, const char *also)
{
	escape(out, s, also);
}

char *text__escape(const char *s, const char *also)
{
	struct text_buffer buffer;
	const char *at = s;

	while (*at >= ' ' && *at <= '~' && !(also && strchr(also, *at)))
		at++;
	if (!*at)
		return xstrcopy(s);
	escape(text__open(&buffer), s, also);
	return text__close(&buffer);
}

char *text__valid_utf8(const char *s)
{
	return text__escape(s, NULL);
}

bool starts_with(const char *s, const char *prefix)
{
	return !strncmp(s, prefix, strlen(prefix));
}

bool ends_with(const char *s, const char *suffix)
{
	size_t len = strlen(s), tail = strlen(suffix);

	return len >= tail && !strcmp(s + len - tail, suffix);
}

static bool function_matches(const char *function, const char *item)
{
	for (; *item && *item != '*'; item++, function++) {
		if (*item == '%') {
			const char *end = strchr(function, ':');

			return function_matches(function, item + 1) ||
			       (end && end[1] == ':' && function_matches(end + 2, item + 1));
		}
		/* Rust may spell a method "<Type>::name". */
		function += *function == '>' && *item == ':';
		if (*function != *item)
			return false;
	}
	return *item || !*function || *function == '.';
}

static bool is_inside_word(const char *s, size_t at)
{
	return at && (isalnum((u8)s[at - 1]) || (u8)s[at - 1] >= 0x80) &&
	       (isalnum((u8)s[at]) || (u8)s[at] >= 0x80);
}

static bool is_inside_character(const char *s, size_t at)
{
	return ((u8)s[at] & 0xc0) == 0x80;
}

size_t text__whole_words(const char *s, size_t most)
{
	size_t at = strnlen(s, most);

	while (at > most / 2 && is_inside_word(s, at))
		at--;
	if (is_inside_word(s, at))
		at = most;
	while (at && is_inside_character(s, at))
		at--;
	return at;
}

char *text__shorten(const char *s, size_t most)
{
	size_t length = strlen(s), head, tail;

	if (length <= most)
		return xstrcopy(s);
	head = text__whole_words(s, most / 2);
	for (tail = length - (most - head); tail < length - most / 4 && is_inside_word(s, tail);)
		tail++;
	if (is_inside_word(s, tail))
		tail = length - (most - head);
	while (is_inside_character(s, tail))
		tail++;
	return xformat("%.*s…%s", (int)head, s, s + tail);
}

bool function_is_listed(const char *function, const char *const *list)
{
	const char *bare = function + strspn(function, "_<");

	for (; *list; list++) {
		if (function_matches(**list == '_' ? function : bare, *list))
			return true;
	}
	return false;
}

FILE *text__open(struct text_buffer *buffer)
{
	buffer->file = open_memstream(&buffer->data, &buffer->size);
	if (!buffer->file)
		out_of_memory();
	return buffer->file;
}

char *text__close(struct text_buffer *buffer)
{
	if (ferror(buffer->file) || fclose(buffer->file))
		out_of_memory();
	return buffer->data;
}

int text__read_line(FILE *in, char line[LINE_MAX_BYTES])
{
	int len = 0, c;

	while ((c = getc_unlocked(in)) != EOF) {
		if (c <= ' ') {
			if (!c)
				return -EILSEQ;
			if (!len && isspace(c))
				continue;
			if (c == '\n' || c == '\r')
				break;
		}
		if (len == LINE_MAX_BYTES - 1)
			return -E2BIG;
		line[len++] = c;
		if (len == 3 && !memcmp(line, "\xef\xbb\xbf", 3))
			len = 0;
	}
	while (len && isspace((u8)line[len - 1]))
		len--;
	line[len] = '\0';
	return len;
}

bool text__read_file(char line[LINE_MAX_BYTES], const char *fmt, ...)
{
	char path[PATH_MAX];
	va_list args;
	FILE *in;
	int len;

	va_start(args, fmt);
	vsnprintf(path, sizeof(path), fmt, args);
	va_end(args);
	in = fopen(path, "re");
	if (!in)
		return false;
	len = text__read_line(in, line);
	fclose(in);
	return len > 0;
}
