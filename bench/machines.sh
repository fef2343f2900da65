#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What tracing costs contended programs in Python and in Java.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

# Each prints its requests a second, after a second to warm up.
python=("${PYTHON:-/usr/bin/python3}" "$TOP/bench/server.py" 2)
java=("${JDK_BIN:-/usr/bin}/java" "$TOP/bench/Server.java" 2)

# pair NAME SUBCOMMAND COMMAND...: each side comes first in half of the rounds.
pair() {
	((round % 2)) || sample "$1.untraced" "$("${@:3}")"
	sample "$1.traced" "$(perf-locks "$2" --format json --output "$DATA/run" -- "${@:3}" 2>/dev/null)"
	sample "$1.waits" "$(jq '([.rows[].wait.count] | add) * 1e9 / .duration_ns' "$DATA/run")"
	((round % 2 == 0)) || sample "$1.untraced" "$("${@:3}")"
}

for round in $(seq "$((${ROUNDS:-5} * 2))"); do
	pair python pthread "${python[@]}"
	pair python-why why "${python[@]}"
	pair java pthread "${java[@]}"
	pair java-why why "${java[@]}"
done

for name in python java; do
	echo "$name: $(figure $name.untraced) requests and $(figure $name.waits) waits a second"
	target "a contended server in $name, to untraced" $name.traced $name.untraced '>=' 0.95
	target "the same under why" $name-why.traced $name-why.untraced '>=' 0.93
done
finish
