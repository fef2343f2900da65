#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What tracing costs contended programs in Python, Java and Ruby. PYTHON, JDK_BIN and RUBY name other
# builds than Debian's, and MACHINES picks some of the three.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

read -ra machines <<<"${MACHINES:-python java ruby}"

# It prints its requests a second, after a second to warm up.
choose_server() {
	case $1 in
	python) server=("${PYTHON:-/usr/bin/python3}" "$TOP/bench/server.py" 2) ;;
	java) server=("${JDK_BIN:-/usr/bin}/java" -cp "$DATA" Server 2) ;;
	ruby) server=("${RUBY:-/usr/bin/ruby}" "$TOP/bench/server.rb" 2) ;;
	esac
}
javac --release 8 -Xlint:-options -d "$DATA" "$TOP/bench/Server.java"

# pair NAME SUBCOMMAND COMMAND...: each side comes first in half of the rounds.
pair() {
	((round % 2)) || sample "$1.untraced" "$("${@:3}")"
	sample "$1.traced" "$(perf-locks "$2" --format json --output "$DATA/run" -- "${@:3}" 2>/dev/null)"
	sample "$1.waits" "$(jq '([.rows[].wait.count] | add) * 1e9 / .duration_ns' "$DATA/run")"
	((round % 2 == 0)) || sample "$1.untraced" "$("${@:3}")"
}

for round in $(seq "$((${ROUNDS:-5} * 2))"); do
	for name in "${machines[@]}"; do
		choose_server "$name"
		pair "$name" pthread "${server[@]}"
		pair "$name-why" why "${server[@]}"
	done
done

for name in "${machines[@]}"; do
	echo "$name: $(figure "$name.untraced") requests and $(figure "$name.waits") waits a second"
	target "a contended server in $name, to untraced" "$name.traced" "$name.untraced" '>=' 0.95
	target "the same under why" "$name-why.traced" "$name-why.untraced" '>=' 0.93
done
finish
