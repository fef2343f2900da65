#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What tracing Go's own mutexes costs the traced program.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

# traced SUBCOMMAND MODE MS
traced() {
	perf-locks "$1" --format json --output "$DATA/run" -- go_server "${@:2}" 2>/dev/null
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
done

echo "server: $(figure server.traced) requests and $(figure waits) waits a second, $(figure lost) lost"
target "an uncontended Go loop's speed, to untraced" alone.traced alone.untraced '>=' 0.98
target "a contended Go server's speed, to untraced" server.traced server.untraced '>=' 0.90
target "the same under why" why.traced why.untraced '>=' 0.93
finish
