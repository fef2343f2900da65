// SPDX-License-Identifier: GPL-2.0
#include "cmd/parse.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "bpf_skel/common/lock_data.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

#define FIRST_LONG 256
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

static bool applies(const struct option_table *table, const struct option_def *def)
{
	return !def->commands || (def->commands & table->command);
}

static void print_help(const struct option_table *table)
{
	printf("\n Usage: perf locks %s\n\n", table->usage);
	for (const struct option_def *def = table->defs; def < table->defs + table->nr; def++) {
		int width;

		if (!applies(table, def))
			continue;
		width = def->letter ? printf("    -%c, ", def->letter) : printf("        ");
		width += printf("--%s %s", def->name, def->arg ?: "");
		printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", def->help);
	}
	printf("\n 'man perf-locks' has more.\n\n");
}

/* An option may be listed once for each subcommand in which it means something else. */
static size_t entry_for(const struct option_table *table, size_t index)
{
	size_t first = index;

	for (size_t i = 0; i < table->nr; i++) {
		if (strcmp(table->defs[i].name, table->defs[index].name) != 0)
			continue;
		if (applies(table, &table->defs[i]))
			return i;
		first = MIN(first, i);
	}
	return first;
}

/* getopt's view of the table. Options of other subcommands stay in it, to be refused by name. */
static void describe(const struct option_table *table, struct option *longs, char *shorts)
{
	shorts = stpcpy(shorts, table->mixed ? ":h" : "+:h");
	longs[table->nr] = (struct option){ "help", no_argument, NULL, 'h' };
	for (size_t i = 0; i < table->nr; i++) {
		const struct option_def *def = &table->defs[i];

		longs[i] = (struct option){ def->name, def->arg ? required_argument : no_argument,
					    NULL, FIRST_LONG + entry_for(table, i) };
		if (def->letter && applies(table, def))
			shorts += sprintf(shorts, "%c%s", def->letter, def->arg ? ":" : "");
	}
}

static const struct option_def *find(const struct option_table *table, int code)
{
	for (size_t i = 0; code && i < table->nr; i++) {
		const struct option_def *def = &table->defs[i];

		if (code == (int)(FIRST_LONG + i) || (code == def->letter && applies(table, def)))
			return def;
	}
	return NULL;
}

static const char *spelling(const struct option_table *table, int code, const char *word)
{
	if (code >= FIRST_LONG)
		return internf("--%s", find(table, code)->name);
	return code ? internf("-%c", code) : word;
}

static int take(const struct option_table *table, int code, const char *word, void *values)
{
	const struct option_def *def = find(table, code);
	const char *problem;

	if (code == 'h') {
		print_help(table);
		return PARSE_HELP;
	}
	if (code == ':') {
		pr_err("%s needs a value: %s", spelling(table, optopt, word),
		       find(table, optopt)->arg);
		return PARSE_ERROR;
	}
	if (code == '?' && optopt >= FIRST_LONG) {
		pr_err("%s takes no value", spelling(table, optopt, word));
		return PARSE_ERROR;
	}
	if (!def || !applies(table, def)) {
		pr_err("%s is not an option of '%.*s'; -h lists them",
		       spelling(table, def ? code : optopt, word), (int)strcspn(table->usage, " "),
		       table->usage);
		return PARSE_ERROR;
	}
	problem = def->set(def, (char *)values + def->offset, optarg);
	if (problem)
		pr_err("%s %.200s: %s", spelling(table, code, word),
		       optarg && *optarg ? optarg : "''", problem);
	return problem ? PARSE_ERROR : 0;
}

int parse_options(const struct option_table *table, int argc, char **argv, void *values)
{
	struct option *longs = xzalloc(table->nr + 2, sizeof(*longs));
	char *shorts = xzalloc(table->nr + 2, 2);
	int code, result = 0;

	describe(table, longs, shorts);
	optind = 0;
	while (!result && (code = getopt_long(argc, argv, shorts, longs, NULL)) != -1)
		result = take(table, code, argv[optind - 1], values);
	free(longs);
	free(shorts);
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
