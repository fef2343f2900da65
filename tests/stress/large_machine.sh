#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Many CPUs, in a guest; and many threads. GUEST_CPUS and THREADS say how many.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

test_many_cpus() {
	local cpus=${GUEST_CPUS:-64}
	"$TOP/tests/vm/guest" -s -c "$cpus" -m 4096 -t 1500 -o . "nproc >\$OUT/cpus; perf-locks pthread -S hot --format json --output \$OUT/run.json -- \
		hand_overs hot $cpus 50 >\$OUT/sleeps && perf-locks why -a --max-overhead 2 --format json --output \$OUT/why.json -- known_waits pipe 2 500"
	equal "$(cat cpus)" "$cpus"
	figure "$cpus CPUs: $(cat sleeps) sleeps, $(jq -c '[([.rows[] | select(.caller // "" | test("^hot")).wait.count] | add), .lost]' run.json)"
	expect "(rows(\"^hot\") | count) as \$count | \$count > 0 and \$count <= $(cat sleeps) and \$count + .lost.events + .lost.stacks >= $(cat sleeps)"
	expect '(pipe | count == 2) and .lost.causes.map_full == null and .lost.causes.no_slot == null' why.json
}

test_many_threads() {
	local threads=${THREADS:-100000}
	"$TOP/tests/vm/guest" -m 8192 -t 3000 -o . "sysctl -q kernel.pid_max=1000000 kernel.threads-max=1000000 vm.max_map_count=1000000
		ulimit -u unlimited
		LINGER=/tmp/lingers crowd threads $threads &
		until [ -e /tmp/lingers ]; do sleep 1; done
		perf-locks why -p \$! --format json --output \$OUT/run.json --duration 1"
	figure "$threads threads: $(jq -c '[.threads, ([.rows[] | select(.lock == "crowd_lock").wait.count] | add), .lost]' run.json)"
	expect ".threads > $threads and ([.rows[] | select(.lock == \"crowd_lock\")] | count == $threads) and .findings[0].chain[0].holder.comm == \"crowd\""
}

run_tests "$@"
