// SPDX-License-Identifier: GPL-2.0
#include "output/wrap.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* The first byte of U+2000 to U+2FFF: punctuation, arrows and boxes. */
#define NARROW_SYMBOLS 0xe2

size_t wrap__width = 100;

/* A character's width counts at its first byte. One of three bytes or more may be a wide one. */
static size_t width_at(u8 byte)
{
	if ((byte & 0xc0) == 0x80)
		return 0;
	return byte >= 0xe0 && byte != NARROW_SYMBOLS ? 2 : 1;
}

size_t wrap__columns(const char *text)
{
	size_t columns = 0;

	for (; *text; text++)
		columns += width_at(*text);
	return columns;
}

size_t wrap__bytes_in(const char *text, size_t room)
{
	size_t length = 0;

	for (size_t columns = 0; text[length] && (columns += width_at(text[length])) <= room;)
		length++;
	return length;
}

/* How many bytes go on one line: up to a space, unless a word is longer than the line. */
static size_t line_length(const char *text, size_t room)
{
	size_t length = wrap__bytes_in(text, room);
	const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

	return space && space != text ? (size_t)(space - text) : text__whole_words(text, length);
}

void wrap__write(FILE *out, const char *lead, const char *text)
{
	size_t indent = MIN(wrap__columns(lead), wrap__width / 2);
	char *plain = text__escape(text, "");
	const char *at = plain;

	fputs(lead, out);
	for (;;) {
		size_t length = line_length(at, wrap__width - indent);

		fprintf(out, "%.*s\n", (int)length, at);
		at += length + strspn(at + length, " ");
		if (!*at)
			break;
		fprintf(out, "%*s", (int)indent, "");
	}
	free(plain);
}
