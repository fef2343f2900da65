// SPDX-License-Identifier: GPL-2.0
/*
 * Many systems set DEBUGINFOD_URLS for every user. libdw then asks those servers for each debug
 * file that is not on the disk, and waits for minutes if they are silent. Meanwhile nobody reads
 * the probes' buffers or the signals.
 *
 * Its client calls back about once a second, and that is where we show progress and give up. Once
 * we have, no server is asked again.
 */
#include "symbol/debuginfod.h"
#include "base/msg.h"
#include "base/units.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define SERVERS "DEBUGINFOD_URLS"
#define UNANNOUNCED_NS (500 * NSEC_PER_MSEC)
#define SILENCE_NS (4 * NSEC_PER_SEC)
#define CLIENT_TIMEOUT_SECONDS "5"
#define WHOLE_RUN_NS (30 * NSEC_PER_SEC)
#define LEAST_PROGRESS 1024

typedef int progress_fn(debuginfod_client *client, long done, long total);

static const int ending_signals[] = { SIGINT, SIGTERM };

/* The callback has no argument of ours. */
static struct {
	const char *name; /* NULL if no server may be asked */
	const char *failure;
	u64 start, last_progress;
	long done;
	bool is_announced;
	sigset_t old_mask;
} search;

static u64 spent_ns;

static bool is_interrupted(void)
{
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++) {
		if (sigismember(&pending, ending_signals[i]))
			return true;
	}
	return false;
}

static int on_progress(debuginfod_client *client __maybe_unused, long done,
		       long total __maybe_unused)
{
	u64 now = now_ns();

	/* Until a server answers, @done counts the client's own rounds, and not bytes. */
	if (done - search.done >= LEAST_PROGRESS) {
		search.done = done;
		search.last_progress = now;
	}
	if (now - search.start >= UNANNOUNCED_NS) {
		if (!search.is_announced)
			pr_info("asking " SERVERS " for the debug file of %s", search.name);
		search.is_announced = true;
		status__show("Fetching: %ld KiB so far. Ctrl-C ends it.", search.done >> 10);
	}
	if (is_interrupted())
		search.failure = "interrupted";
	else if (now - search.last_progress >= SILENCE_NS)
		search.failure = "the server is silent";
	else if (spent_ns + (now - search.start) >= WHOLE_RUN_NS)
		search.failure = "the downloads take too long";
	return search.failure != NULL;
}

/* libdw loads the client's library when it is first needed, since that brings in thirty more. */
static void watch(debuginfod_client *client)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void (*set)(debuginfod_client *, progress_fn *) =
		library ? dlsym(library, "debuginfod_set_progressfn") : NULL;

	if (set)
		set(client, on_progress);
	if (library)
		dlclose(library);
}

void debuginfod__begin_search(Dwfl *dwfl, const char *name)
{
	const char *servers = getenv(SERVERS);
	debuginfod_client *client = servers && *servers ? dwfl_get_debuginfod_client(dwfl) : NULL;
	sigset_t ending;

	memset(&search, 0, sizeof(search));
	if (!client)
		return;
	watch(client);
	/* Some clients report no progress until a server answers. This ends their wait for that. */
	setenv("DEBUGINFOD_TIMEOUT", CLIENT_TIMEOUT_SECONDS, 1);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 1);
	search.name = name;
	search.start = search.last_progress = now_ns();
	/* They stay pending, for us to see now and for their own reader afterwards. */
	sigemptyset(&ending);
	for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
		sigaddset(&ending, ending_signals[i]);
	pthread_sigmask(SIG_BLOCK, &ending, &search.old_mask);
}

void debuginfod__end_search(bool has_found)
{
	if (!search.name)
		return;
	if (!has_found && !search.failure)
		on_progress(NULL, search.done, 0);
	spent_ns += now_ns() - search.start;
	if (search.is_announced)
		status__clear();
	if (search.failure) {
		pr_warn("gave up on " SERVERS
			" at the debug file of %s: %s. Names may be missing.\n"
			"Fetch such files beforehand with debuginfod-find, or unset the variable.",
			search.name, search.failure);
		unsetenv(SERVERS);
	}
	pthread_sigmask(SIG_SETMASK, &search.old_mask, NULL);
}
