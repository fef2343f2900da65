#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Errors, layouts, and life as a plugin of perf.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

test_runs_under_perf() {
	perf locks con -b -- known_waits pipe 5 100 >out 2>err
	equal "$(head -n 1 err)" ' contended   total wait     max wait     avg wait         type   caller'
	has '^         5( [ 0-9.]{9} (ms|s )){3}        mutex   (anon_)?pipe_read\+0x' err
	awk '/ mutex .*pipe_read/ { print $2, $3; print $4, $5; print $6, $7 }' err >printed
	known_time "$(sed -n 1p printed)" 5 100
	known_time "$(sed -n 2p printed)" 1 100
	known_time "$(sed -n 3p printed)" 1 100
	[ ! -s out ]
	# No count is known with -a: other programs read pipes too.
	perf locks con -ab -- known_waits pipe 1 10 2>err
	has ' mutex   (anon_)?pipe_read\+0x' err
	perf locks contention -v -- perf bench sched messaging >out 2>err
	has $'^\t\t\t0xffff[0-9a-f]+  [a-z_]+\\+0x' err
}

test_ends_when_perf_is_killed() {
	background perf locks contention -a --output report -- "${OPEN_GATE[@]}"
	await test -e go
	kill $!
	await grep -q 'total wait' report
}

test_bad_values() {
	local status option value
	while read -r status option value; do
		refuses "$status" "$option ${value:-''}" perf-locks contention "$option" "$value" -- sleep 60
	done <<-EOF
		1 -C 99
		129 -C 1-0
		129 -E -1
		129 -x
		1 -L bogus
		1 -G nosuch
		129 -M 0
		129 -M 2000000000
		1 --output /dev/full
		1 --output /no/such/dir
		1 -p 4194303
		129 -p x
		129 -Y bogus
		129 -k bogus
		129 -F contended,bogus
		129 --format bogus
		129 --duration -1
		129 --max-stack 1000
		1 --kallsyms /no/such/file
		1 --kallsyms /etc/passwd
		1 --vmlinux /etc/passwd
	EOF
	refuses 129 'not a subcommand' perf-locks bogus
	refuses 129 '--bogus is not an option' perf-locks contention --bogus
}

test_no_privilege() {
	cp "$TOP/perf-locks" .
	refuses 1 'lacks CAP_BPF and CAP_PERFMON' setpriv --reuid 65534 ./perf-locks contention -a
	refuses 1 'kernel refuses BPF' unshare -r ./perf-locks contention -a
	exits 1 setpriv --reuid 65534 ./perf-locks check >out
	has '^no   privilege' out
}

# with_lockdown MODES COMMAND...: the command sees this as the kernel's state of lockdown.
with_lockdown() {
	unshare -m sh -c 'mount -t tmpfs none /sys/kernel/security && echo "$0" >/sys/kernel/security/lockdown &&
		umount -al -t tracefs,debugfs; exec "$@"' "$@"
}

test_lockdown_is_named() {
	local locked='none integrity [confidentiality]' command
	cp "$TOP/perf-locks" .
	for command in contention pthread why record; do
		exits 1 with_lockdown "$locked" setpriv --reuid 65534 ./perf-locks $command -- true 2>err
		has 'kernel lockdown is in confidentiality mode' err
		lacks 'CAP_|as root' err
	done
	exits 1 with_lockdown "$locked" perf-locks check >out 2>err
	has '^no   reading kernel memory: kernel lockdown' out
	with_lockdown 'none [integrity] confidentiality' perf-locks contention -- true
}

test_failed_attach() {
	refuses 1 'cannot attach to .*contention_end' no_attach perf-locks contention -a
}

test_check() {
	perf-locks check >out
	has '^yes  kernel lock waits' out
}

test_hostile_thread_name() {
	local name=$'=a,"b\n\e[m\xff'
	perf-locks contention -t -q -E 1 -- known_waits pipe 1 100 "$name" 2>table
	has '   =a,"b\\x0a\\x1b\[m\\xff$' table
	perf-locks contention -t -q -E 1 -x, -- known_waits pipe 1 100 "$name" 2>separated
	equal "$(cut -d, -f6- separated)" ' \x3da\x2c\x22b\x0a\x1b[m\xff'
	json contention -t -- known_waits pipe 1 100 "$name"
	expect '.rows[0].comm == "=a,\"b\n\u001b[m\\xff"'
}

test_status_line_only_on_a_terminal() {
	script -qefc "perf-locks contention -a -- timeout 60 sh -c 'until grep -qs Tracing.for out; do sleep 0.05; done'" /dev/null >out
	has 'Tracing for [0-9]+\.[0-9] s: [0-9]+ waits' out
	perf-locks contention -a --duration 0.7 2>err
	lacks Tracing err
}

test_failed_run_keeps_the_old_output() {
	echo precious >report
	refuses 1 'cannot run' perf-locks contention --output report -- no-such-command
	equal "$(cat report)" precious
	equal "$(ls)" $'err\nout\nreport'
}

test_no_file_that_is_read_is_replaced() {
	local command option name
	xzcat "$TOP/tests/data/plain.data.xz" >perf.data
	# Its content does not give this one away.
	{ echo && cat "$TOP/tests/data/kallsyms"; } >symbols
	cp "$TOP/tests/data/kallsyms" "$WORKLOADS/threads" .
	printf '#!/bin/sh\n' >script
	ln -s symbols symbolic
	ln symbols hard
	sha1sum symbols kallsyms threads script >sums
	for command in {contention,'contention --format json',report,info,script,'why -a','diff perf.data perf.data'}' --output' 'serve --textfile'; do
		for option in --kallsyms --vmlinux; do
			for name in ./symbols symbolic hard; do
				refuses 1 "$name: the report would replace the file that is read" perf-locks $command $name $option symbols
			done
		done
		refuses 1 'would replace a table of kernel symbols' perf-locks $command kallsyms
		refuses 1 'would replace an ELF file' perf-locks $command threads
	done
	refuses 1 'would replace' perf-locks contention --output script -- ./script
	sha1sum --quiet -c sums
}

test_manual_has_every_option() {
	local commands command options option
	MANWIDTH=200 man -l "$TOP/${O:-build}/man/man1/perf-locks.1" >manual
	commands=$(perf-locks -h | grep -oP '^    \K[a-z]+')
	for command in $commands; do
		has "\b$command\b" manual
		perf-locks "$command" -h >usage
		has "$command" usage
		options=$(sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p' usage)
		[[ $options || $command != contention ]] || fail "no options in: $(cat usage)"
		for option in $options; do
			has "$option\b" manual
		done
	done
}

run_tests "$@"
