#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Installing, packaging, and running without root.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

build() {
	MAKEFLAGS='' make -s -C "$TOP" "$@"
}

test_install_and_uninstall() {
	local where=(DESTDIR="$PWD/root" prefix=/opt/x) bin=root/opt/x/bin
	build install "${where[@]}"
	equal "$(ls $bin)" perf-locks
	PATH=$PWD/$bin:/usr/bin perf locks --version >out
	has '^perf-locks version [0-9]+\.[0-9]+' out
	MANPATH=$PWD/root/opt/x/share/man man perf-locks >out
	has 'PERF-LOCKS\(1\)' out
	has '^ExecStart=/opt/x/bin/perf-locks serve' root/opt/x/lib/systemd/system/perf-locks.service
	has '^ExecStart=/opt/x/bin/perf-locks watch' root/opt/x/lib/systemd/system/perf-locks-watch.service

	echo precious >$bin/perf
	exits 2 build install-shim "${where[@]}"
	build install-klockstat "${where[@]}"
	$bin/klockstat -h >out
	has --per-thread out
	build uninstall "${where[@]}"
	equal "$(find root ! -type d) $(cat $bin/perf)" "$bin/perf precious"

	rm $bin/perf
	build install-shim "${where[@]}"
	cmp $bin/perf "$TOP/shim/perf"
	build uninstall "${where[@]}"
	equal "$(find root ! -type d)" ''
}

test_package() {
	build deb DEB_DIR="$PWD" >/dev/null
	dpkg-deb -f perf-locks_*_"$(dpkg --print-architecture)".deb Depends >out
	has 'libbpf1.*libdw1' out
	lacks 'clang|-dev|headers' out
	dpkg-deb -x ./*.deb root
	root/usr/bin/perf-locks contention --format json -- known_waits pipe 2 100 >run.json
	expect 'pipe | known(2; 100)'
}

completes() {
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
	_perf_locks
	echo "${COMPREPLY[*]}"
}

test_completion() {
	# shellcheck source=contrib/completion.bash
	. "$TOP/contrib/completion.bash"
	equal "$(completes perf-locks st)" stuck
	equal "$(completes perf-locks diff --fa)" --fail-above
	equal "$(completes perf-locks contention --format h)" html
}

with_capabilities() {
	local caps=$1
	shift
	setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "$caps" --ambient-caps "$caps" ./perf-locks "$@" >run.json
}

test_capabilities_are_enough() {
	cp "$TOP/perf-locks" "$WORKLOADS"/{known_waits,threads} .
	with_capabilities +bpf,+perfmon,+syslog contention -a -l --caller --format json -- ./known_waits pipe 2 100
	expect 'any(pipe[]; [.] | known(2; 100))'
	gated ./threads stay 2 100
	chmod 777 .
	with_capabilities +bpf,+perfmon,+sys_ptrace,+dac_read_search pthread -p $! --format json -- \
		timeout 60 sh -c 'touch go; until [ -e done ]; do sleep 0.05; done'
	expect 'rows("^take_lock") | known(2; 100) and .[0].lock == "big_lock"'
	background ./threads mutex 99 50
	with_capabilities +bpf,+perfmon pthread -p $! --format json --duration 0.5
	expect 'any(.notes[]; test("CAP_SYS_PTRACE"))'
}

run_tests "$@"
