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

target "why -a for $seconds s: switches a second, to 200,000" switches planned '>=' 1
sample machine.mib $(($(cat "$DATA/kib") / 1024))
bound "why -a for $seconds s: peak memory, in MiB" machine.mib '<=' 200
bound "why -a for $seconds s: seconds from its end to its exit" answer.seconds '<=' 2
finish
