# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# What the benchmarks share: samples by name, medians, and targets as ratios.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH=$TOP:$TOP/${O:-build}/workloads:$TOP/${O:-build}/bench:$PATH LC_ALL=C
DATA=$(mktemp -d)
MISSED=0
chmod 755 "$DATA"
STARTED=()
trap 'stop_started; rm -rf "$DATA"' EXIT

stop_started() {
	[ ${#STARTED[@]} = 0 ] || { kill "${STARTED[@]}" && wait "${STARTED[@]}"; } 2>/dev/null || true
	STARTED=()
}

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
ratios() {
	paste "$DATA/$1.samples" "$DATA/$2.samples" | awk '{ print $1 / $2 }'
}

ratio() {
	ratios "$@" | spread 3
}

# Half the width of the median's 95% confidence interval, by order statistics.
uncertainty() {
	ratios "$@" | sort -g | awk '{ v[NR] = $1 }
		END { k = int((NR + 1) / 2 - 0.98 * sqrt(NR)); if (k < 1) k = 1; printf "%.3f", (v[NR + 1 - k] - v[k]) / 2 }'
}

# verdict LABEL RESULT '<='|'>=' LIMIT
verdict() {
	local verdict=met
	awk "BEGIN { exit !(${2%% *} $3 $4) }" || { verdict=MISSED MISSED=1; }
	printf '%-58s %-30s %s %s  %s\n' "$1" "$2" "$3" "$4" $verdict
}

# target LABEL OURS THEIRS '<='|'>=' LIMIT
target() {
	verdict "$1" "$(ratio "$2" "$3") +-$(uncertainty "$2" "$3")" "$4" "$5"
}

# bound LABEL NAME '<='|'>=' LIMIT: for a figure that has no peer.
bound() {
	verdict "$1" "$(figure "$2" 2)" "$3" "$4"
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
