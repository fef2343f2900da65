# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# What the benchmarks share: samples by name, medians, and targets as ratios.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH=$TOP:$TOP/${O:-build}/workloads:$TOP/${O:-build}/bench:$PATH LC_ALL=C
DATA=$(mktemp -d)
MISSED=0
chmod 755 "$DATA"
trap 'rm -rf "$DATA"' EXIT

need_peer() {
	[ -x "${PEER_PERF:-}" ] && return
	echo "Set PEER_PERF to an upstream perf that was built with BPF skeletons." >&2
	exit 2
}

sample() {
	echo "$2" >>"$DATA/$1.samples"
}

# "median (lowest-highest)" of the numbers on standard input.
spread() {
	sort -g | awk -v f="%.${1:-0}f" '{ v[NR] = $1 }
		END { printf f " (" f "-" f ")", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'
}

figure() {
	spread "${2:-0}" <"$DATA/$1.samples"
}

# Each round's sample is set against the same round's, which cancels slow drift.
ratio() {
	paste "$DATA/$1.samples" "$DATA/$2.samples" | awk '{ print $1 / $2 }' | spread 3
}

# target LABEL OURS THEIRS '<='|'>=' LIMIT
target() {
	local result verdict=met
	result=$(ratio "$2" "$3")
	awk "BEGIN { exit !(${result%% *} $4 $5) }" || { verdict=MISSED MISSED=1; }
	printf '%-58s %-22s %s %s  %s\n' "$1" "$result" "$4" "$5" $verdict
}

# timed NAME COMMAND...: samples NAME.ms and NAME.kib.
timed() {
	local name=$1 start=$EPOCHREALTIME
	shift
	/usr/bin/time -f %M -o "$DATA/kib" "$@" >/dev/null 2>"$DATA/log" || { cat "$DATA/log" >&2 && exit 1; }
	sample "$name.ms" "$(awk "BEGIN { print ($EPOCHREALTIME - $start) * 1000 }")"
	sample "$name.kib" "$(cat "$DATA/kib")"
}

finish() {
	exit $MISSED
}
