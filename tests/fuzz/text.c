// SPDX-License-Identifier: GPL-2.0
/* The parsers of text: kallsyms, /proc, command lines, addresses, SQL, titles and names. */
#include "base/proc.h"
#include "base/text.h"
#include "cmd/http.h"
#include "cmd/options.h"
#include "locks/postgres/names.h"
#include "capture/query.h"

#include "target.h"

#include <string.h>

#define MAX_WORDS 16

static void parse_kallsyms(const u8 *data, size_t size)
{
	FILE *in = fdopen(file_of(data, size), "r");
	struct kallsyms *syms = kallsyms__new();
	struct ksym sym;

	kallsyms__read(syms, in, "input");
	kallsyms__sort(syms);
	kallsyms__find(syms, kallsyms__address(syms, "_text") + size, &sym);
	kallsyms__relocate(syms, size);
	kallsyms__free(syms);
	fclose(in);
}

static void parse_proc(const u8 *data, size_t size)
{
	FILE *in = fdopen(file_of(data, size), "r");
	char *text = strndup((const char *)data, size);
	struct task_status status;
	struct task_stat stat;
	struct mapping map;

	task_status__parse(&status, in);
	task_stat__parse(&stat, text);
	mapping__parse(&map, text);
	free(text);
	fclose(in);
}

static void parse_command_line(char *text, enum command_bit command)
{
	char *argv[MAX_WORDS + 1] = { "contention" };
	struct options opts;
	int argc = 1;

	while (argc < MAX_WORDS && (argv[argc] = strsep(&text, " ")))
		argc++;
	if (options__parse(&opts, command, "contention", argc, argv) >= 0)
		options__release(&opts);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = strndup((const char *)data, MIN(size, 256));
	struct addrinfo *address = http__parse_address(text);

	if (address)
		freeaddrinfo(address);
	parse_proc(data, size);
	parse_kallsyms(data, size);
	query__without_literals(text);
	query__without_mysql_literals(text);
	pg_backend_kind(text);
	free(text__escape(text, ","));
	parse_command_line(text, 1 << size % 8);
	free(text);
	return 0;
}
