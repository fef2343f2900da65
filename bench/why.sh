#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What "why" needs itself on a busy machine.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

ROUNDS=${ROUNDS:-5}
WHY=(perf-locks why --output /dev/null)

switches() {
	awk '$1 == "ctxt" { print $2 }' /proc/stat
}

# Most switches are the pipe's. The storm gives the analysis waits to explain all the while.
seconds=$((ROUNDS * 6))
nice -n -10 taskset -c 0 perf bench sched pipe -T -l 2000000000 >/dev/null &
STARTED+=($!)
threads storm 4 $(((seconds + 60) * 1000)) >/dev/null &
STARTED+=($!)
before=$(switches) start=$EPOCHREALTIME
timed machine "${WHY[@]}" -a --source kernel,pthread -- sh -c "sleep $seconds; date +%s.%N >$DATA/end"
sample answer.seconds "$(awk "BEGIN { print $EPOCHREALTIME - $(cat "$DATA/end") }")"
sample switches "$(awk "BEGIN { print ($(switches) - $before) / ($EPOCHREALTIME - $start) }")"
stop_started
sample planned 200000

# On one CPU, since across two the wake-ups from idle would hide our cost.
PIPE=(sh -c "taskset -c 0 perf bench sched pipe -l 200000 | awk '/ops.sec/ { print \$1 }'")
for round in $(seq $((ROUNDS * 2))); do
	((round % 2)) || sample pipe.untraced "$("${PIPE[@]}")"
	sample pipe.traced "$("${WHY[@]}" -a -- "${PIPE[@]}" 2>/dev/null)"
	((round % 2 == 0)) || sample pipe.untraced "$("${PIPE[@]}")"
done

# The command's parent is the profiler.
LINGER=$DATA/idle hangs idle 10000 >/dev/null &
STARTED+=($!)
timeout 120 sh -c 'until [ -e "$0" ]; do sleep 0.05; done' "$DATA/idle"
for _ in $(seq "$ROUNDS"); do
	# shellcheck disable=SC2016
	sample crowd "$("${WHY[@]}" -a -- bash -c 'spent() { cat /proc/$PPID/task/*/schedstat | awk "{ sum += \$1 } END { printf \"%.0f\", sum }"; }
		before=$(spent) && probes=$(bpf_time go_server serve 3000 | tail -n 1 | cut -d" " -f5)
		echo $((($(spent) - before + probes) / 30000000))' 2>/dev/null)"
done
stop_started

target "perf bench sched pipe beside why -a, to untraced" pipe.traced pipe.untraced '>=' 0.90
bound "why -a, 10,000 idle threads and a busy server: percent of a CPU" crowd '<=' 10
target "why -a for $seconds s: switches a second, to 200,000" switches planned '>=' 1
sample machine.mib $(($(cat "$DATA/kib") / 1024))
bound "why -a for $seconds s: peak memory, in MiB" machine.mib '<=' 200
bound "why -a for $seconds s: seconds from its end to its exit" answer.seconds '<=' 2
finish
