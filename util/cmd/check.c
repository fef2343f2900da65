// SPDX-License-Identifier: GPL-2.0
/* What works on this machine, and the remedy for what does not. */
#include "base/msg.h"
#include "capture/bpf/features.h"
#include "capture/families.h"
#include "cmd/commands.h"
#include "cmd/parse.h"
#include "cmd/session.h"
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

static void check_servers(bool has_uprobes)
{
	for_each_family(family, ALL_SOURCES) {
		if (family->live->check)
			family->live->check(has_uprobes, line);
	}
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
	check_servers(check_source(SOURCE_PTHREAD, "pthread lock waits") &&
		      feature__present(FEATURE_UPROBES));
	check_source(SOURCE_FILE, "file lock waits");
	check_symbols();
	line(!evlist__own_pid_ns(), "all processes of the machine", OWN_PID_NS_LACK,
	     OWN_PID_NS_REMEDY);
	line(cgroup__mount_point(), "cgroups (-G, --lock-cgroup)",
	     "no cgroup v2 hierarchy is mounted", "Mount one: mount -t cgroup2 none DIRECTORY");
	return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
