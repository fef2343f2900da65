// SPDX-License-Identifier: GPL-2.0
#include "capture/query.h"
#include "base/intern.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_letter(char c)
{
	return isalpha((u8)c) || c == '_' || (u8)c >= 0x80;
}

static const char *end_of(const char *s)
{
	return s + strlen(s);
}

static const char *past_word(const char *s, const char *also)
{
	while (is_letter(*s) || isdigit((u8)*s) || (*s && strchr(also, *s)))
		s++;
	return s;
}

static const char *past_string(const char *s, bool has_escapes)
{
	for (s++; *s; s++) {
		/*
		 * Without the E, a backslash escapes only if a setting says so. In doubt, drop the
		 * rest.
		 */
		if (*s == '\\' && !has_escapes && s[1] == '\'')
			return end_of(s);
		if ((*s == '\\' && has_escapes && s[1]) || (*s == '\'' && s[1] == '\''))
			s++;
		else if (*s == '\'')
			return s + 1;
	}
	return s;
}

static const char *past_comment(const char *s)
{
	int depth = 0;

	do {
		int step = starts_with(s, "/*") - starts_with(s, "*/");

		depth += step;
		s += step ? 2 : 1;
	} while (depth && *s);
	return s;
}

static const char *past_number(const char *s)
{
	s = past_word(s, ".");
	return tolower((u8)s[-1]) == 'e' && (*s == '+' || *s == '-') ? past_word(s + 1, "") : s;
}

/* The end of the literal at @s, or NULL if none starts there. */
static const char *past_literal(const char *s)
{
	if (*s == '\'')
		return past_string(s, false);
	if (strchr("eEbBxXnN", *s) && s[1] == '\'')
		return past_string(s + 1, tolower((u8)*s) == 'e');
	if (isdigit((u8)*s) || (*s == '.' && isdigit((u8)s[1])))
		return past_number(s);
	if (*s == '$' && !isdigit((u8)s[1]) && *past_word(s + 1, "") == '$') {
		size_t len = past_word(s + 1, "") + 1 - s;
		const char *close = memmem(s + len, strlen(s + len), s, len);

		return close ? close + len : end_of(s);
	}
	return NULL;
}

static const char *past_blank(const char *s)
{
	if (starts_with(s, "--"))
		return s + strcspn(s, "\r\n");
	if (starts_with(s, "/*"))
		return past_comment(s);
	return isspace((u8)*s) ? s + 1 : NULL;
}

static const char *past_token(const char *s, char quote)
{
	if (*s == quote)
		return strchr(s + 1, quote) ? strchr(s + 1, quote) + 1 : end_of(s);
	return is_letter(*s) || *s == '$' ? past_word(s + 1, "$") : s + 1;
}

/* Whether a sign after this token, which is no literal, can only be that of a number. */
static bool expects_operand(const char *token, size_t length)
{
	static const char *const words[] = { "select", "where", "and",	  "or",	       "not",
					     "when",   "then",	"else",	  "between",   "limit",
					     "offset", "by",	"having", "returning", "default" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (length == strlen(words[i]) && !strncasecmp(token, words[i], length))
			return true;
	}
	return strchr("([,=<>+-*/%^", *token);
}

/* The number that follows the sign at @s; else @s. */
static const char *past_sign(const char *s)
{
	const char *number = s + 1 + strspn(s + 1, " ");

	return (*s == '-' || *s == '+') && (isdigit((u8)*number) ||
					    (*number == '.' && isdigit((u8)number[1]))) ?
		       number :
		       s;
}

/*
 * A backslash may or may not escape a quote, and a double one may be a name's. In doubt, all is a
 * string, and the rest is dropped.
 */
static const char *past_mysql_literal(const char *s)
{
	const char *quote = strchr("bBxXnN", *s) && s[1] == '\'' ? s + 1 : s;

	if (*quote != '\'' && *quote != '"')
		return isdigit((u8)*s) || (*s == '.' && isdigit((u8)s[1])) ? past_number(s) : NULL;
	for (s = quote + 1; *s; s++) {
		if (*s == '\\' && s[1] == *quote)
			return end_of(s);
		if ((*s == '\\' && s[1] == '\\') || (*s == *quote && s[1] == *quote))
			s++;
		else if (*s == *quote)
			return s + 1;
	}
	return s;
}

/* Its comments do not nest. */
static const char *past_mysql_blank(const char *s)
{
	const char *end = starts_with(s, "/*") ? strstr(s + 2, "*/") : NULL;

	if (*s == '#' || (starts_with(s, "--") && (!s[2] || isspace((u8)s[2]))))
		return s + strcspn(s, "\n");
	/* One that the server runs may have a string with that end in it. */
	if (starts_with(s, "/*"))
		return end && !(strchr("!M+", s[2]) && strcspn(s, "'\"") < (size_t)(end - s)) ?
			       end + 2 :
			       end_of(s);
	return isspace((u8)*s) ? s + 1 : NULL;
}

struct dialect {
	const char *(*past_blank)(const char *s);
	const char *(*past_literal)(const char *s);
	char quote; /* of a name */
};

static const char *without_literals(const char *text, const struct dialect *dialect)
{
	struct text_buffer buffer;
	FILE *out = text__open(&buffer);
	bool after_blank = false, after_escapes = false, may_have_sign = true;
	const char *result, *end;

	for (; *text; text = end) {
		if ((end = dialect->past_blank(text))) {
			after_blank = true;
			continue;
		}
		if (after_blank && ftell(out))
			fputc(' ', out);
		if (may_have_sign)
			text = past_sign(text);
		/* A string on the next line goes on with the escapes of the one before. */
		end = after_escapes && *text == '\'' ? past_string(text, true) :
						       dialect->past_literal(text);
		after_escapes =
			end && (tolower((u8)*text) == 'e' || (after_escapes && *text == '\''));
		after_blank = false;
		if (end) {
			fputc('?', out);
			may_have_sign = false;
		} else {
			end = past_token(text, dialect->quote);
			fwrite(text, 1, end - text, out);
			may_have_sign = expects_operand(text, end - text);
		}
	}
	result = intern(text__close(&buffer));
	free(buffer.data);
	return result;
}

const char *query__without_literals(const char *text)
{
	return without_literals(text, &(struct dialect){ past_blank, past_literal, '"' });
}

const char *query__without_mysql_literals(const char *text)
{
	return without_literals(text,
				&(struct dialect){ past_mysql_blank, past_mysql_literal, '`' });
}
