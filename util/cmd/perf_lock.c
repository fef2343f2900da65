// SPDX-License-Identifier: GPL-2.0
#include "cmd/perf_lock.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/vec.h"

#include <string.h>
#include <unistd.h>

/* What every subcommand of perf lock inherits, and what may therefore come before it. */
static const struct common_option {
	const char *name;
	char letter;
	bool has_value;
	bool suits_record, suits_script; /* perf record, or perf script, knows it by this name */
} common[] = {
	{ "input", 'i', true, false, true },   { "output", 0, true, true, false },
	{ "vmlinux", 0, true, true, true },    { "kallsyms", 0, true, false, true },
	{ "verbose", 'v', false, true, true }, { "dump-raw-trace", 'D', false, false, true },
	{ "force", 'f', false, false, true },  { "quiet", 'q', false, true, false },
};

static bool imitated;

void perf_lock__imitate(void)
{
	imitated = true;
}

bool perf_lock__is_imitated(void)
{
	return imitated;
}

/* Blanks part the items too, and empty ones do not count. */
static const char *respell_list(const char *arg)
{
	const char *list = NULL;

	for (arg += strspn(arg, ", "); *arg; arg += strspn(arg, ", ")) {
		const char *item = intern_n(arg, strcspn(arg, ", "));

		list = list ? internf("%s,%s", list, item) : item;
		arg += strlen(item);
	}
	return list;
}

/* perf takes any integer, and makes do with the nearest that it can use. */
static const char *respell_number(const struct option_def *def, const char *arg)
{
	bool is_decimal = def->letter == 'E' || !strcmp(def->name, "stack-skip");
	char *end;
	long long value = strtoll(arg, &end, is_decimal ? 10 : 0);

	if (*end || (value < 0 && !is_decimal))
		return arg;
	return internf("%lld", MIN(MAX(value, (long long)def->least), (long long)def->most));
}

static const char *respell(const struct option_def *def, const char *arg)
{
	if (def->letter && strchr("YLSGF", def->letter))
		return respell_list(arg);
	if (def->most)
		return respell_number(def, arg);
	return def->letter == 'x' && !*arg ? NULL : arg;
}

void perf_lock__adapt(struct option_table *table)
{
	table->favoured[0] =
		" all-cpus callstack-filter cgroup-filter combine-locks cpu entries field"
		" field-separator key lock-addr lock-cgroup lock-filter lock-owner map map-nr-entries"
		" max-stack pid stack-skip threads tid type-filter use-bpf ";
	table->favoured[1] = " dump-raw-trace force input kallsyms output quiet verbose vmlinux ";
	if (!imitated)
		return;
	table->mixed = true;
	table->last_wins = " field key pid tid ";
	table->respell = respell;
}

static const struct common_option *by_letter(char letter)
{
	for (size_t i = 0; letter && i < ARRAY_SIZE(common); i++) {
		if (common[i].letter == letter)
			return &common[i];
	}
	return NULL;
}

/* NULL unless just one fits. */
static const struct common_option *by_name(const char *word)
{
	const char *name = intern_n(word, strcspn(word, "="));
	const struct common_option *found = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(common); i++) {
		if (!starts_with(common[i].name, name))
			continue;
		if (found)
			return NULL;
		found = &common[i];
	}
	return found;
}

/* Of a word such as --no-force or --input=x: NULL if it is none of the common options. */
static const struct common_option *by_word(const char *word)
{
	if (!starts_with(word, "--"))
		return NULL;
	return by_name(word + (starts_with(word, "--no-") ? 5 : 2));
}

/*
 * Appends the options in words[0], each as one word: common ones by their full names, and others as
 * they are. Returns how many words that took; 0 if one is missing.
 */
static int spell_out(char *const *words, str_vec *out)
{
	const char *word = words[0], *value = strchr(word, '=');
	const struct common_option *option = by_word(word);
	bool negated = starts_with(word, "--no-");

	if (word[1] != '-') {
		for (word++; (option = by_letter(*word)) && !option->has_value; word++)
			vec__push(out, internf("--%s", option->name));
		if (!option && *word)
			vec__push(out, internf("-%s", word));
		value = option && word[1] ? internf("=%s", word + 1) : NULL;
	} else if (!option && word[2]) {
		vec__push(out, word);
	}
	if (!option)
		return 1;
	if (value || negated || !option->has_value) {
		vec__push(out,
			  internf("--%s%s%s", negated ? "no-" : "", option->name, value ?: ""));
		return 1;
	}
	if (!words[1])
		return 0;
	vec__push(out, internf("--%s=%s", option->name, words[1]));
	return 2;
}

char **perf_lock__reorder(int *argc, char **argv)
{
	static str_vec args;
	str_vec early = {};
	int at = 1, taken = 1;

	for (; taken && at < *argc && argv[at][0] == '-'; at += taken)
		taken = spell_out(argv + at, &early);
	if (!taken || at >= *argc) {
		vec__free(&early);
		return NULL;
	}
	vec__push(&args, argv[at]);
	vec__for_each(word, &early) {
		const struct common_option *option = by_word(*word);
		bool records = strlen(argv[at]) >= 3 && starts_with("record", argv[at]);

		/* perf lock's --output is for reports, and never names the recording. */
		if (!records || !option ||
		    (option->suits_record && !(imitated && !strcmp(option->name, "output"))))
			vec__push(&args, *word);
	}
	while (++at < *argc)
		vec__push(&args, argv[at]);
	*argc = args.nr;
	vec__push(&args, NULL);
	vec__free(&early);
	return (char **)args.at;
}

static bool has_only_common_options(int argc, char **argv)
{
	str_vec words = {};
	bool only = true;

	for (int at = 1, taken = 1; only && at < argc; at += taken) {
		taken = argv[at][0] == '-' ? spell_out(argv + at, &words) : 0;
		only = taken;
	}
	vec__for_each(word, &words)
		only &= by_word(*word) != NULL;
	vec__free(&words);
	return only;
}

int perf_lock__pass_script_on(int argc, char **argv)
{
	str_vec args = {};
	int err;

	if (!imitated || has_only_common_options(argc, argv))
		return 0;
	vec__push(&args, "perf");
	for (int i = 0; i < argc; i++) {
		const struct common_option *option = by_word(argv[i]);

		if (!option || option->suits_script)
			vec__push(&args, argv[i]);
	}
	vec__push(&args, NULL);
	execvp(args.at[0], (char *const *)args.at);
	err = fail_errno("these options need perf script, and perf cannot be run");
	vec__free(&args);
	return err;
}
