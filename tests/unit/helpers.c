// SPDX-License-Identifier: GPL-2.0
#include "base/intern.h"
#include "base/text.h"
#include "cmd/options.h"

#include "helpers.h"

u64 test_random(void)
{
	static u64 seed = 0x2545f4914f6cdd1dULL;

	seed ^= seed << 13;
	seed ^= seed >> 7;
	seed ^= seed << 17;
	return seed;
}

const struct stack *test_stack(const char *names)
{
	struct frame frames[STACK_MAX_DEPTH] = {};
	size_t nr = 0;

	for (; *names; names += strspn(names, " "), nr++) {
		frames[nr].name = intern_n(names, strcspn(names, " "));
		frames[nr].addr = 0x1000 * strlen(frames[nr].name);
		names += strlen(frames[nr].name);
	}
	return stack__intern(frames, nr);
}

struct row *test_wait(struct profile *profile, const char *type, const char *stack, u64 addr,
		      u32 tid, u64 ns)
{
	struct row_key key = {
		.type = intern(type), .stack = test_stack(stack), .addr = addr, .pid = 1, .tid = tid
	};
	struct row *row = profile__row(profile, &key);

	profile->sources |= BIT(SOURCE_KERNEL);
	row__set_comm(row, internf("thread%u", tid), 0);
	timing__add(&row->wait, ns);
	return row;
}

char **test_argv(const char *args, int *argc)
{
	static char *argv[64], line[1024];
	char *rest = line;

	snprintf(line, sizeof(line), "contention%s%s", *args ? " " : "", args);
	for (*argc = 0; (argv[*argc] = strsep(&rest, " "));)
		++*argc;
	return argv;
}

const char *test_report(const struct profile *profile, const char *args)
{
	static struct text_buffer buffer;
	struct options opts;
	struct view view;
	int argc;
	char **argv = test_argv(args, &argc);

	assert_int_equal(options__parse(&opts, CMD_CONTENTION, "contention", argc, argv), argc);
	view__build(&view, profile, &opts.view);
	free(buffer.data);
	options__output(&opts)->write(&view, text__open(&buffer));
	view__release(&view);
	options__release(&opts);
	return text__close(&buffer);
}
