// SPDX-License-Identifier: GPL-2.0
#include "cmd/parse.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/units.h"
#include "bpf_skel/common/lock_data.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>

#define HELP_COLUMN 30

const char *set_flag(const struct option_def *def __maybe_unused, void *field,
		     const char *arg __maybe_unused)
{
	*(bool *)field = true;
	return NULL;
}

const char *set_bits(const struct option_def *def, void *field, const char *arg __maybe_unused)
{
	*(u32 *)field |= def->least;
	return NULL;
}

const char *set_string(const struct option_def *def __maybe_unused, void *field, const char *arg)
{
	*(const char **)field = arg;
	return *arg ? NULL : "it must not be empty";
}

const char *set_number(const struct option_def *def, void *field, const char *arg)
{
	if (parse_number(arg, def->least, def->most, field))
		return NULL;
	return internf("not a whole number from %llu to %llu", def->least, def->most);
}

const char *set_seconds(const struct option_def *def __maybe_unused, void *field, const char *arg)
{
	if (parse_time(arg, NSEC_PER_SEC, field) && *(u64 *)field >= NSEC_PER_MSEC)
		return NULL;
	return "not a time of 1 ms or more, such as 5, 0.5 or 200ms";
}

const char *set_list(const struct option_def *def __maybe_unused, void *field, const char *arg)
{
	if (parse_list(arg, field))
		return NULL;
	return internf("not a list of at most %d names, with commas between", LIST_MAX_ITEMS);
}

const char *set_ids(const struct option_def *def __maybe_unused, void *field, const char *arg)
{
	str_vec items = {};
	bool valid = parse_list(arg, &items);
	u64 id;

	vec__for_each(item, &items) {
		valid = valid && parse_number(*item, 1, MAX_PIDS - 1, &id);
		if (valid)
			vec__push((u64_vec *)field, id);
	}
	vec__free(&items);
	return valid ? NULL :
		       internf("not a list of at most %d task ids, with commas between",
			       LIST_MAX_ITEMS);
}

const char *set_nothing(const struct option_def *def __maybe_unused, void *field __maybe_unused,
			const char *arg __maybe_unused)
{
	return NULL;
}

/* An option as it was typed. None is acted on until all are known, since a later may undo it. */
struct given {
	const struct option_def *def;
	const char *spelling, *arg;
};

struct parser {
	const struct option_table *table;
	VEC(struct given) given;
	int argc;
	char **argv;
};

#define for_each_def(def, table) \
	for (const struct option_def *def = (table)->defs; def < (table)->defs + (table)->nr; def++)

static bool applies(const struct option_table *table, const struct option_def *def)
{
	return !def->commands || (def->commands & table->command);
}

static void print_option(const struct option_def *def)
{
	int width = def->letter ? printf("    -%c, ", def->letter) : printf("        ");

	width += printf("--%s %s", def->name, def->arg ?: "");
	printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "",
	       def->help ?: "no effect here; taken so that scripts go on working");
}

static int print_help(const struct option_table *table)
{
	printf("\n Usage: perf locks %s\n\n", table->usage);
	for_each_def(def, table)
	{
		if (applies(table, def) && !(def->commands & table->unlisted))
			print_option(def);
	}
	if (table->postscript)
		printf("\n %s\n", table->postscript);
	printf("\n 'man perf-locks' has more.\n\n");
	return PARSE_HELP;
}

static bool is_among(const char *names, const struct option_def *def)
{
	return names && strstr(names, internf(" %s ", def->name));
}

/* How well @name fits the option: 0 is best, and -1 is not at all. */
static int rank(const struct option_table *table, const struct option_def *def, const char *name)
{
	int place = 0;

	if (!*name || !applies(table, def) || !starts_with(def->name, name))
		return -1;
	if (!strcmp(def->name, name))
		return 0;
	while (place < (int)ARRAY_SIZE(table->favoured) && !is_among(table->favoured[place], def))
		place++;
	return place + 1;
}

/* The option that fits @name best, or NULL. @rival is another that fits as well, or NULL. */
static const struct option_def *find_long(const struct option_table *table, const char *name,
					  const struct option_def **rival)
{
	const struct option_def *best = NULL;

	*rival = NULL;
	for_each_def(def, table)
	{
		int fit = rank(table, def, name);

		if (fit < 0 || (best && fit > rank(table, best, name)))
			continue;
		*rival = best && fit == rank(table, best, name) ? best : NULL;
		best = def;
	}
	return best;
}

static int refuse(const struct option_table *table, const char *spelling)
{
	pr_err("%.200s is not an option of '%.*s'; -h lists them", spelling,
	       (int)strcspn(table->usage, " "), table->usage);
	return PARSE_ERROR;
}

static int lacks_value(const struct option_def *def, const char *spelling)
{
	pr_err("%s needs a value: %s", spelling, def->arg);
	return PARSE_ERROR;
}

static void take_back(struct parser *p, const struct option_def *def)
{
	vec__for_each(given, &p->given) {
		if (given->def == def)
			given->def = NULL;
	}
}

static int note(struct parser *p, const struct option_def *def, const char *spelling,
		const char *arg)
{
	if (!def->set)
		return print_help(p->table);
	if (arg && p->table->respell)
		arg = p->table->respell(def, arg);
	if (is_among(p->table->last_wins, def) || (def->arg && !arg))
		take_back(p, def);
	if (arg || !def->arg)
		vec__push(&p->given, (struct given){ def, spelling, arg });
	return 0;
}

/* @word is what follows the two dashes. */
static int note_long(struct parser *p, const char *word)
{
	const char *name = intern_n(word, strcspn(word, "=")), *arg = strchr(word, '='), *spelling;
	bool negated = starts_with(name, "no-");
	const struct option_def *rival,
		*def = find_long(p->table, name + (negated ? 3 : 0), &rival);

	if (!def && *name && starts_with("help", name))
		return print_help(p->table);
	if (!def)
		return refuse(p->table, internf("--%s", name));
	if (rival) {
		pr_err("--%s is ambiguous: it fits --%s and --%s", name, rival->name, def->name);
		return PARSE_ERROR;
	}
	spelling = internf("--%s%s", negated ? "no-" : "", def->name);
	if (arg && (negated || !def->arg)) {
		pr_err("%s takes no value", spelling);
		return PARSE_ERROR;
	}
	if (negated) {
		take_back(p, def);
		return 0;
	}
	if (arg || !def->arg)
		return note(p, def, spelling, arg ? arg + 1 : NULL);
	if (optind == p->argc)
		return lacks_value(def, spelling);
	return note(p, def, spelling, p->argv[optind++]);
}

/* @code is from getopt(). */
static int note_short(struct parser *p, int code)
{
	int letter = code == ':' || code == '?' ? optopt : code;
	const char *spelling = internf("-%c", letter);

	if (letter == 'h')
		return print_help(p->table);
	for_each_def(def, p->table)
	{
		if (def->letter != letter || !applies(p->table, def))
			continue;
		if (code == ':')
			return lacks_value(def, spelling);
		return note(p, def, spelling, def->arg ? optarg : NULL);
	}
	return refuse(p->table, spelling);
}

/* getopt_long() knows no favourites among abbreviations, so --name comes as the option '-'. */
static int note_all(struct parser *p)
{
	char *letters = xzalloc(p->table->nr + 3, 2);
	char *end = stpcpy(letters, p->table->mixed ? ":-:" : "+:-:");
	int code, result = 0;

	for_each_def(def, p->table)
	{
		if (isalpha((u8)def->letter) && applies(p->table, def))
			end += sprintf(end, "%c%s", def->letter, def->arg ? ":" : "");
	}
	optind = 0;
	while (!result && (code = getopt(p->argc, p->argv, letters)) != -1)
		result = code == '-' ? note_long(p, optarg) : note_short(p, code);
	free(letters);
	return result;
}

static int apply(const struct given *given, void *values)
{
	const struct option_def *def = given->def;
	const char *problem = def->set(def, (char *)values + def->offset, given->arg);

	if (!problem)
		return 0;
	pr_err("%s %.200s: %s", given->spelling, given->arg && *given->arg ? given->arg : "''",
	       problem);
	return PARSE_ERROR;
}

int parse_options(const struct option_table *table, int argc, char **argv, void *values)
{
	struct parser p = { .table = table, .argc = argc, .argv = argv };
	int result = note_all(&p);

	vec__for_each(given, &p.given) {
		if (!result && given->def)
			result = apply(given, values);
	}
	vec__free(&p.given);
	return result ?: optind;
}

int exit_status(int err)
{
	return err && err != -EPIPE ? EXIT_FAILURE : EXIT_SUCCESS;
}

int parse_exit_status(int result)
{
	if (result == PARSE_FAILURE)
		return EXIT_FAILURE;
	return result == PARSE_HELP ? EXIT_SUCCESS : EXIT_USAGE;
}
