# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
#
# A test script sources this, defines functions named test_*, and ends with run_tests "$@".
# Each runs in a subshell under set -e, in an empty directory of its own.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
export TOP
export WORKLOADS=$TOP/${O:-build}/workloads
export PATH=$TOP:$WORKLOADS:$PATH LC_ALL=C.UTF-8

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*"
	exit 2
}

# Times are loose in an emulated guest, where a wake-up can take many milliseconds.
slack() {
	if [ -n "${GUEST_KERNEL:-}" ]; then echo 2; else echo 1.15; fi
}

# json SUBCOMMAND ARGS...: leaves the report in run.json and the messages in err.
json() {
	local command=$1
	shift
	perf-locks "$command" --format json --output run.json "$@" >out 2>err || fail "status $?: $(cat err)"
}

# expect FILTER [FILE]: the jq filter must be true of the report, or of the array of reports with -I.
expect() {
	local functions='
		def rows($pattern): [.rows[] | select(.caller // "" | test($pattern))];
		def count: map(.wait.count) | add // 0;
		def total: map(.wait.total_ns) | add // 0;
		def about($ms): . >= $ms * 0.97e6 and . <= $ms * 1e6 * $slack;
		def known($n; $ms): length == 1 and count == $n and (total | about($n * $ms));
		def pipe: rows("^(anon_)?pipe_read\\+") | map(select(.type != "spinlock"));'
	jq -es --argjson slack "$(slack)" "$functions (if length == 1 then .[0] else . end) | ($1)" \
		"${2:-run.json}" >/dev/null ||
		fail "not true: $1"$'\n'"$(sed -E 's/, "histogram": \[[][0-9, ]*\]//g' "${2:-run.json}" | head -c 4000)"
}

has() {
	grep -qE -- "$1" "$2" || fail "no '$1' in $2: $(head -c 3000 "$2")"
}

lacks() {
	! grep -qE -- "$1" "$2" || fail "'$1' in $2: $(head -c 3000 "$2")"
}

equal() {
	[ "$1" = "$2" ] || fail "got '$1', expected '$2'"
}

# refuses STATUS PATTERN COMMAND...: it must fail promptly, with that message and no report.
refuses() {
	local wanted=$1 pattern=$2 status=0
	shift 2
	timeout 30 "$@" >out 2>err || status=$?
	[ "$status" = "$wanted" ] || fail "status $status, expected $wanted: $* : $(cat err)"
	has "$pattern" err
	lacks 'total wait' err
}

# Starts a process that is ended with the test. Its id is in $!.
background() {
	"$@" &
	echo $! >>"$SCRATCH/.children"
}

await() {
	for _ in $(seq 1200); do
		"$@" 2>/dev/null && return
		sleep 0.05
	done
	fail "timed out: $*"
}

# Runs a command in the background once "go" exists, as the same process.
gated() {
	background sh -c 'until [ -e go ]; do sleep 0.02; done; exec "$@"' sh "$@"
}

# A command for the profiler to run: it opens the gate, and stays.
# shellcheck disable=SC2034
OPEN_GATE=(sh -c 'touch go; exec sleep 300')

# has_closed PID PATH
has_closed() {
	[ -z "$(find "/proc/$1/fd" -lname "$2*")" ] && ! grep -qF "$2" "/proc/$1/maps"
}

with_tracefs() {
	unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"' sh "$@"
}

# As on most machines, glibc's debug symbols are out of sight.
plain_libc() {
	unshare -m sh -c 'mount -t tmpfs none /usr/lib/debug 2>/dev/null; exec "$@"' sh "$@"
}

on_rt() {
	uname -v | grep -q PREEMPT_RT
}

clean_up() {
	local child
	while read -r child; do
		kill "$child" 2>/dev/null || true
	done <"$SCRATCH/.children"
	if declare -F tear_down >/dev/null; then tear_down; fi
}

# Runs the named tests, or all. Exits 2 if some were skipped and none failed, as perf's tests do.
run_tests() {
	local name output result=0 status
	# shellcheck disable=SC2046
	[ $# -gt 0 ] || set -- $(grep -oP '^test_\K\w+(?=\(\))' "$0")
	for name; do
		SCRATCH=$(mktemp -d)
		output=$SCRATCH/.output
		chmod 755 "$SCRATCH"
		touch "$SCRATCH/.children"
		(
			set -eE
			trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2; exit 1' ERR
			trap clean_up EXIT
			cd "$SCRATCH"
			"test_$name"
		) >"$output" 2>&1
		status=$?
		case $status in
		0) echo "ok $name" ;;
		2) echo "skip $name: $(tail -n 1 "$output")" && result=$((result ? result : 2)) ;;
		*) echo "FAIL $name" && sed 's/^/    /' "$output" && result=1 ;;
		esac
		rm -rf "$SCRATCH"
	done
	exit $result
}
