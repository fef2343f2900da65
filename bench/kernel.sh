#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The cost of tracing kernel locks, beside no tracer, the floor and upstream perf.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
need_peer

# One round has just one sample of each figure.
ROUNDS=$((${ROUNDS:-5} > 3 ? ${ROUNDS:-5} : 3))
LOADS=(mutex spinlock rwsem messaging)
TRACERS=(untraced floor perf perf-locks perf-v perf-locks-v outside)

# After a recursion miss, perf ignores the rest of that thread's waits, and looks cheaper than it is.
perf_kept_up() {
	awk -F '[, ]' '$1 == "bpf" { ends = $4 } FILENAME ~ /log$/ { counted += $1 } END { exit counted < 0.9 * ends }' \
		"$DATA/out" "$DATA/log"
}

time_peer() {
	timed start.perf timeout 10 "$PEER_PERF" lock contention -ab -- true
}

measure() {
	local load=$1 tracer=$2 command=(storm "$1" 2) front=()
	[ "$load" != messaging ] || command=(perf bench -f simple sched messaging -l 400)
	case $tracer in
	untraced) front=(bpf_time) ;;
	floor) front=(bpf_time --floor) ;;
	perf) front=("$PEER_PERF" lock contention -ab -x "," -- bpf_time) ;;
	perf-v) front=("$PEER_PERF" lock contention -abv -x "," -- bpf_time) ;;
	perf-locks) front=(perf-locks contention -a -- bpf_time) ;;
	perf-locks-v) front=(perf-locks contention -av -- bpf_time) ;;
	outside) front=(perf-locks contention -p $$ -- bpf_time) ;;
	esac
	for _ in 1 2 3 4 5; do
		"${front[@]}" "${command[@]}" 2>"$DATA/log" >"$DATA/out" || { cat "$DATA/log" >&2 && exit 1; }
		if [[ ! $tracer.$load =~ ^perf(-v)?\.(mutex|spinlock)$ ]] || perf_kept_up; then break; fi
	done
	awk -v base="$DATA/$load.$tracer" -v inverse="$([ "$load" != messaging ] || echo 1)" '
		function sample(name, value) { print value >>(base "." name ".samples") }
		NR == 1 { sample("speed", inverse ? 1 / $1 : $1) }
		$1 == "bpf" { n = $4 ? $4 : 1; sample("begin", $2 / n); sample("end", $3 / n); sample("both", ($2 + $3) / n) }
	' "$DATA/out"
}

for _ in $(seq $ROUNDS); do
	for load in "${LOADS[@]}"; do
		for tracer in "${TRACERS[@]}"; do measure "$load" "$tracer"; done
	done
	for _ in 1 2 3; do
		# Now and then it misses the end of so short a command, and waits for good.
		(time_peer) || (time_peer) || time_peer
		timed start.ours timeout 10 perf-locks contention -a -- true
		timed start.why timeout 10 perf-locks why -a -- true
	done
done

row='%-10s %-13s %-20s %-18s %s\n'
# shellcheck disable=SC2059
{
	printf "\nMedian (lowest-highest) of %s rounds\n\n$row" $ROUNDS load tracer 'begin, ns a wait' \
		'end, ns a wait' 'speed kept'
	for load in "${LOADS[@]}"; do
		for tracer in "${TRACERS[@]:1}"; do
			printf "$row" "$load" "$tracer" "$(figure "$load.$tracer.begin")" "$(figure "$load.$tracer.end")" \
				"$(ratio "$load.$tracer.speed" "$load.untraced.speed")"
		done
	done
}
echo
echo "-a -- true: perf $(figure start.perf.ms) ms, $(figure start.perf.kib) KiB"
echo "      perf-locks $(figure start.ours.ms) ms, $(figure start.ours.kib) KiB"
echo
for load in mutex spinlock; do
	target "$load storm: BPF time a wait, to perf's" $load.perf-locks.both $load.perf.both '<=' 0.20
	target "$load storm: the same with -v" $load.perf-locks-v.both $load.perf-v.both '<=' 0.50
	target "$load storm: time in end, to perf's" $load.perf-locks.end $load.perf.end '<=' 0.65
	target "$load storm: a task outside the target, to the floor" $load.outside.both $load.floor.both '<=' 1.00
done
for load in messaging rwsem; do
	target "$load: BPF time a wait, to perf's" $load.perf-locks.both $load.perf.both '<=' 0.20
	target "$load: the same with -v" $load.perf-locks-v.both $load.perf-v.both '<=' 0.40
done
target "start-up and report, to perf's" start.ours.ms start.perf.ms '<=' 0.22
target "the same of why -a" start.why.ms start.perf.ms '<=' 1.00
target "peak resident memory, to perf's" start.ours.kib start.perf.kib '<=' 0.63
finish
