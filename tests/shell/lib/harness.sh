# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
#
# A test script sources this, defines functions named test_*, and ends with run_tests "$@".
# Each runs in a subshell under set -e and pipefail, in an empty directory of its own.
#
# Tests must pass on a busy host, so no constant bounds a time from above. A workload makes sure
# that a wait is as long as planned, and appends what it really took to the file $MEASURED (see
# measure() in workload.h). The profiler's figure must lie between the two.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
export TOP
export WORKLOADS=$TOP/${O:-build}/workloads
export PATH=$TOP:$WORKLOADS:$PATH LC_ALL=C.UTF-8

fail() {
	echo "$*" >&2
	exit 1
}

# The mark tells a skip from a command that happens to exit with 2.
skip() {
	echo "$*" >"$SCRATCH/.skipped"
	exit 2
}

# report COMMAND...: it must succeed, and its output is left in out and err. What earlier commands
# measured and reported is forgotten, unless this one reads a file with -i.
report() {
	local start=${EPOCHREALTIME/./}
	if [[ " $* " != *' -i '* ]]; then
		: >"$MEASURED"
		rm -f run.json
	fi
	"$@" >out 2>err || fail "status $?: $(cat err)"
	echo "{\"kind\": \"run\", \"name\": \"\", \"ns\": $((${EPOCHREALTIME/./} - start))000}" >>"$MEASURED"
}

# json SUBCOMMAND ARGS...: leaves the report in run.json and the messages in err.
json() {
	report perf-locks "$1" --format json --output run.json "${@:2}"
}

# unpack_page FILE: if that is a page, replaces it with the JSON that is packed into it.
unpack_page() {
	grep -q '^<!DOCTYPE html>' "$1" || return 0
	python3 -c 'import base64, re, sys, zlib
for data in re.findall(r"application/zlib.>([^<]*)", sys.stdin.read()):
    print(zlib.decompress(base64.b64decode(data + "==")).decode())' <"$1" >"$1.json"
	mv "$1.json" "$1"
}

# json_unfinished SUBCOMMAND ARGS...: as json, but the workload's first wait never ends. The
# profiler is stopped once that wait is as long as planned.
json_unfinished() {
	rm -f run.json
	lingering perf-locks "$1" --format json --output run.json "${@:2}" >out 2>err
	kill $!
	wait $! || fail "status $?: $(cat err)"
}

# What a filter of expect may use.
JQ_FUNCTIONS='
	# Unlike the built-in ones, these are false of nothing. For "none", write any(...) | not.
	def all(items; condition): [items] | length > 0 and (any(condition | not) | not);
	def all(condition): all(.[]; condition);

	def rows($pattern): [.rows[] | select(.caller // "" | test($pattern))];
	def pipe: rows("^(anon_)?pipe_read\\+") | map(select(.type != "spinlock"));
	def count: map(.wait.count) | add // 0;
	def total: map(.wait.total_ns) | add // 0;

	# Arrays of measured nanoseconds, longest first. elapsed is that of the whole json command.
	def measured($kind; $name): [$measured[] | select(.kind == $kind and (.name | test($name))).ns] | sort | reverse;
	def waits($name): measured("wait"; $name);
	def holds($name): measured("hold"; $name);
	def elapsed: measured("run"; "")[:1];

	# Of nanoseconds. at_most takes the sum of such an array, and allows for the drift of another clock.
	def at_least($ms): type == "number" and . >= $ms * 0.97e6;
	def at_most($spans): type == "number" and ($spans | length > 0) and . <= ($spans | add) * 1.001;

	# Of rows: there is one, with $n waits planned at $ms each, and no longer than those measured as $name.
	def known($n; $ms; $name): waits($name)[:$n] as $spans | length == 1 and count == $n and ($spans | length == $n) and
		(total | at_least($n * $ms) and at_most($spans)) and (.[0].wait.max_ns | at_most($spans[:1]));
	def known($n; $ms): known($n; $ms; "");'

# expect FILTER [FILE]: the jq filter must give one true for the report, or for the array of reports with -I.
expect() {
	local file=${2:-run.json}
	[ -s "$file" ] || fail "$file is missing or empty"
	# A copy, since a workload in the background may be in the middle of a line.
	sed -n '/}$/p' "$MEASURED" >"$MEASURED.whole"
	jq -es --slurpfile measured "$MEASURED.whole" \
		"$JQ_FUNCTIONS length > 0 and [(if length == 1 then .[0] else . end) | ($1)] == [true]" "$file" >/dev/null ||
		fail "not true: $1"$'\n'"$(sed -E 's/, "histogram": \[[][0-9, ]*\]//g' "$file" | head -c 4000 || true)" \
			$'\nmeasured:\n'"$(tail -n 20 "$MEASURED")"
}

# known_time TIME COUNT MS [SPANS]: a printed time, such as "501.25 ms" or bare nanoseconds, is the
# total of COUNT waits planned at MS each. SPANS is what bounds it, by default waits("").
known_time() {
	jq -n --arg time "$1" '$time | capture("^ *(?<whole>\\d+)(\\.(?<part>\\d+))? *(?<unit>ms|s|)$") |
		{ms: 1e6, s: 1e9, "": 1}[.unit] as $unit | pow(10; -(.part // "" | length)) as $digit |
		{ns: ((.whole + (.part // "") | tonumber) * $digit * $unit), rounding: ($digit * $unit)}' >"$SCRATCH/.time"
	[ -s "$SCRATCH/.time" ] || fail "'$1' is not a time"
	expect "(.ns | at_least($2 * $3)) and (.ns - .rounding | at_most(${4:-waits(\"\")}[:$2]))" "$SCRATCH/.time"
}

has() {
	grep -qE -- "$1" "$2" || fail "no '$1' in $2: $(head -c 3000 "$2")"
}

lacks() {
	local status=0
	grep -qE -- "$1" "$2" || status=$?
	[ $status != 0 ] || fail "'$1' in $2: $(head -c 3000 "$2")"
	[ $status = 1 ] || fail "cannot search $2 for '$1'"
}

equal() {
	[ "$1" = "$2" ] || fail "got '$1', expected '$2'"
}

# exits STATUS COMMAND...
exits() {
	local wanted=$1 status=0
	shift
	"$@" || status=$?
	[ "$status" = "$wanted" ] || fail "status $status, expected $wanted: $*"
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

# As background, and returns once the workload has come to its linger().
lingering() {
	rm -f "$SCRATCH/.lingers"
	LINGER=$SCRATCH/.lingers background "$@"
	await test -e "$SCRATCH/.lingers"
}

# wait_all PID...: each must succeed. The shell's wait gives only the status of the last.
wait_all() {
	local pid
	for pid; do wait "$pid" || fail "process $pid ended with status $?"; done
}

# Runs a command in the background once "go" exists, as the same process.
gated() {
	background sh -c 'until [ -e go ]; do sleep 0.02; done; exec "$@"' sh "$@"
}

# A command for the profiler to run: it opens the gate, and stays.
# shellcheck disable=SC2034
OPEN_GATE=(sh -c 'touch go; exec sleep 300')

# has_closed PID PATH: false of a process that has ended, too.
has_closed() {
	local maps
	maps=$(cat "/proc/$1/maps") && [[ $maps && $maps != *"$2"* ]] && [ -z "$(find "/proc/$1/fd" -lname "$2*")" ]
}

# From here on, perf-locks is the build that has the hooks for injecting faults.
use_faulty_build() {
	PATH=$TOP/${O:-build}/faulty:$PATH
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
# The directory of a test that fails is moved into $KEEP, if that is set.
run_tests() {
	local name output result=0 status
	# shellcheck disable=SC2046
	[ $# -gt 0 ] || set -- $(grep -oP '^test_\K\w+(?=\(\))' "$0")
	[ $# -gt 0 ] || fail "FAIL $0: it has no tests"
	for name; do
		SCRATCH=$(mktemp -d)
		output=$SCRATCH/.output
		chmod 755 "$SCRATCH"
		touch "$SCRATCH/.children"
		export MEASURED=$SCRATCH/.measured
		install -m 666 /dev/null "$MEASURED"
		(
			set -eE -o pipefail
			trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2; exit 1' ERR
			trap clean_up EXIT
			cd "$SCRATCH"
			"test_$name"
		) >"$output" 2>&1
		status=$?
		[[ $status != 2 || -e $SCRATCH/.skipped ]] || status=1
		case $status in
		0) echo "ok $name" ;;
		2) echo "skip $name: $(cat "$SCRATCH/.skipped")" && result=$((result ? result : 2)) ;;
		*) echo "FAIL $name" && sed 's/^/    /' "$output" && result=1 ;;
		esac
		if [[ $status = 1 && ${KEEP:-} ]]; then mkdir -p "$KEEP" && mv -T "$SCRATCH" "$KEEP/$name.$$"; fi
		rm -rf "$SCRATCH"
	done
	exit $result
}
