// SPDX-License-Identifier: GPL-2.0
/* A server with no lock of its own: its workers meet inside the C library. Built for musl too. */
#include <dlfcn.h>

#include "load.h"

#define PIECES 64

/* The pieces are too large for a thread's own cache. */
static NAMED void build_reply(void)
{
	void *volatile pieces[PIECES];

	for (int i = 0; i < PIECES; i++)
		pieces[i] = malloc(2048 + 16 * i);
	for (int i = 0; i < PIECES; i++)
		free(pieces[i]);
}

static void start_replies(void)
{
	start_threads(WORKERS, "worker", build_reply, 0);
}

static NAMED void stamp_request(void)
{
	time_t now = time(NULL);
	struct tm local;

	must(localtime_r(&now, &local));
}

static void start_stamps(void)
{
	start_threads(WORKERS, "worker", stamp_request, 0);
}

static NAMED void load_plugin(void)
{
	void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);

	must(plugin && !dlclose(plugin));
}

static NAMED void find_handler(void)
{
	must(dlsym(RTLD_DEFAULT, "puts"));
}

static void start_plugins(void)
{
	start_threads(WORKERS, "worker", find_handler, 2);
	start_threads(1, "loader", load_plugin, 5);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "replies", start_replies },
		{ "stamps", start_stamps },
		{ "plugins", start_plugins },
		{ 0 },
	};

	return run_scenario(scenarios, argc, argv);
}
