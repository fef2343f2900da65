#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What tracing Go's own mutexes costs the traced program.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

# traced SUBCOMMAND MODE MS
traced() {
	if [ "$1" = watch ]; then
		perf-locks watch -- sh -c 'exec go_server "$@" >&3' sh "${@:2}" 3>&1 >/dev/null 2>&1
	else
		perf-locks "$1" --format json --output "$DATA/run" -- go_server "${@:2}" 2>/dev/null
	fi
}

# pair NAME SUBCOMMAND MODE MS: each side comes first in half of the rounds.
pair() {
	((round % 2)) || sample "$1.untraced" "$(go_server "${@:3}")"
	sample "$1.traced" "$(traced "${@:2}")"
	((round % 2 == 0)) || sample "$1.untraced" "$(go_server "${@:3}")"
}

for round in $(seq "$((${ROUNDS:-5} * 8))"); do
	pair alone pthread alone 400
done
for round in $(seq "$((${ROUNDS:-5} * 4))"); do
	pair server pthread serve 1000
	sample waits "$(jq '[.rows[].wait.count] | add // 0' "$DATA/run")"
	sample lost "$(jq .lost.events "$DATA/run")"
done
for round in $(seq "$((${ROUNDS:-5} * 2))"); do
	pair why why serve 1000
	pair channels why channels 1000
	pair watch watch channels 1000
done

# The CPU time of "watch -a" over ten seconds, once it has met every program twice, in percent of one CPU.
watching() {
	local pid before
	perf-locks watch -a >/dev/null 2>&1 &
	pid=$!
	sleep 13
	before=$(cat /proc/$pid/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f", ns }')
	sleep 10
	cat /proc/$pid/task/*/schedstat | awk -v before="$before" '{ ns += $1 } END { print (ns - before) / 1e8 }'
	kill $pid
	wait $pid
}

for round in $(seq "${ROUNDS:-5}"); do
	alone=$(watching)
	idlers=()
	for _ in $(seq 50); do
		go_server idle 60000 >/dev/null &
		idlers+=($!)
	done
	sample idlers "$(awk -v with="$(watching)" -v alone="$alone" 'BEGIN { print with - alone }')"
	kill "${idlers[@]}"
	wait "${idlers[@]}" || true
done

echo "server: $(figure server.traced) requests and $(figure waits) waits a second, $(figure lost) lost"
target "an uncontended Go loop's speed, to untraced" alone.traced alone.untraced '>=' 0.98
target "a contended Go server's speed, to untraced" server.traced server.untraced '>=' 0.90
target "the same under why" why.traced why.untraced '>=' 0.93
target "a Go program that is busy on channels, under why" channels.traced channels.untraced '>=' 0.93
target "the same under watch" watch.traced watch.untraced '>=' 0.97
bound "what fifty idle Go programs add to watch -a, in percent of a CPU" idlers '<=' 0.2
finish
