#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a trace costs the uncontended locks of each runtime. glibc's are in pthread.sh, and Go's in go.sh.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

# alone NAME COMMAND...: each side comes first in half of the rounds.
alone() {
	local round
	for round in $(seq "$((${ROUNDS:-5} * 6))"); do
		((round % 2)) || sample "$1.untraced" "$("${@:2}")"
		sample "$1.traced" "$(perf-locks pthread -q --output /dev/null -- "${@:2}")"
		((round % 2 == 0)) || sample "$1.untraced" "$("${@:2}")"
	done
	target "$1: an uncontended loop's speed, to untraced" "$1.traced" "$1.untraced" '>=' 0.98
}

alone musl alone-musl
alone libc++ alone-libc++
alone Abseil alone-abseil
alone "Rust's std" alone-rust
alone parking_lot alone-rust parking_lot
finish
