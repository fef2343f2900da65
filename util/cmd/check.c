// SPDX-License-Identifier: GPL-2.0
/* What works on this machine, and the remedy for what does not. */
#include "base/intern.h"
#include "base/msg.h"
#include "capture/bpf/features.h"
#include "cmd/commands.h"
#include "cmd/parse.h"
#include "cmd/session.h"
#include "locks/postgres/cluster.h"
#include "locks/postgres/probes.h"
#include "target/cgroup.h"

#include <unistd.h>

static bool line(bool works, const char *name, const char *lack, const char *remedy)
{
	if (works)
		printf("yes  %s\n", name);
	else
		printf("no   %s: %s.\n     %s\n", name, lack, remedy);
	fflush(stdout);
	return works;
}

/* The proof is a real trace; if it cannot start, it says why itself. */
static bool check_source(enum lock_source source, const char *name)
{
	const struct filter no_filter = {};
	struct trace_opts opts = { .sources = BIT(source),
				   .capture = CAPTURE_CALLER,
				   .filter = &no_filter };
	u64 self = getpid();
	const struct target target = { .pids = { &self, 1, 1 } };
	struct session session;
	int err = session__open(&session, &opts, &target, 0);

	session__finish(&session);
	return line(!err, name, "a trace could not start", "Mend what is named above.");
}

/* By its file alone: a check puts no probe into a server. */
static void check_server(pid_t postmaster, bool can_probe)
{
	const char *name = internf("PostgreSQL's locks (-p %d)", postmaster);
	const char *path = internf("/proc/%d/exe", postmaster);
	struct binary *binary = binary__open(path);

	if (!can_probe || !binary)
		line(false, name, "they need uprobes and the server's file",
		     "Mend what is named above, and run it as root.");
	else
		line(!pg_probes__check(binary, path), name, "its probes cannot be placed",
		     "Use a server of version 14 or later, best one built with --enable-dtrace.");
	binary__close(binary);
}

static void check_postgres(bool can_probe)
{
	u64_vec postmasters = {};

	cluster__list(&postmasters);
	if (!postmasters.nr)
		line(false, "PostgreSQL's locks", "no server is running that we may see",
		     "If one runs, run this as root.");
	vec__for_each(pid, &postmasters)
		check_server(*pid, can_probe);
	vec__free(&postmasters);
}

static bool has_debug_info(const struct kallsyms *syms)
{
	struct kernel_image *image = NULL;
	struct kernel_identity running;
	bool found;

	kernel_identity__of_running(&running);
	kernel_image__open(NULL, running.release, running.build_id,
			   kallsyms__address(syms, "_stext"), &image);
	found = image && kernel_image__has_lines(image);
	kernel_image__close(image);
	return found;
}

static void check_symbols(void)
{
	const struct symbol_opts defaults = {};
	struct kernel_symbols *kernel;
	const struct kallsyms *syms;

	kernel_symbols__open_live(&defaults, &kernel);
	syms = kernel->names;
	line(!kallsyms__is_empty(syms), "kernel callers", "/proc/kallsyms hides its addresses",
	     "Run it as root or with CAP_SYSLOG, and set kernel.kptr_restrict below 2.");
	line(kallsyms__has_data(syms), "names of static kernel locks",
	     "/proc/kallsyms shows no variables",
	     "Pass --vmlinux, or boot a kernel built with CONFIG_KALLSYMS_ALL.");
	line(has_debug_info(syms), "kernel source lines (--lines)",
	     "the kernel's debug information is not installed",
	     "Install it (on Debian: linux-image-$(uname -r)-dbg), or pass --vmlinux.");
	kernel_symbols__close(kernel);
}

int cmd_check(int argc, char **argv)
{
	const struct option_table table = { .usage = "check" };
	int rest = parse_options(&table, argc, argv, NULL);
	bool ready;

	if (rest < 0)
		return parse_exit_status(rest);
	if (rest < argc) {
		pr_err("check takes no argument: %s", argv[rest]);
		return EXIT_USAGE;
	}
	msg__set_level(MSG_QUIET);
	for (enum feature i = 0; i < NR_FEATURES; i++)
		line(feature__present(i), features[i].name, features[i].lack, features[i].remedy);
	ready = check_source(SOURCE_KERNEL, "kernel lock waits");
	line(ready && (feature__present(FEATURE_FENTRY) || feature__present(FEATURE_KPROBES)),
	     "kernel lock holds (--hold, klockstat)",
	     "they need kernel lock waits, and fentry or kprobes",
	     "-o shows who holds a contended lock without them.");
	check_postgres(check_source(SOURCE_PTHREAD, "pthread lock waits") &&
		       feature__present(FEATURE_UPROBES));
	check_source(SOURCE_FILE, "file lock waits");
	check_symbols();
	line(!evlist__own_pid_ns(), "all processes of the machine", OWN_PID_NS_LACK,
	     OWN_PID_NS_REMEDY);
	line(cgroup__mount_point(), "cgroups (-G, --lock-cgroup)",
	     "no cgroup v2 hierarchy is mounted", "Mount one: mount -t cgroup2 none DIRECTORY");
	return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
