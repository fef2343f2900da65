# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# For the tests of Python and Java. Each sets WORKLOAD to the command that takes a scene's name.
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def function: sub(" \\(.*"; "");
	def called_by($caller): [.rows[] | select(.caller // "" | function == $caller)];
	def functions: map(function);

	# Of a run with -o: three waits in that function, which were measured under that name. The
	# holder kept each for 100 ms or more. On a busy host, the wait for a CPU after it is as long;
	# and a waiter may be awake by its own timer at the release, which then has no place, or lose
	# its CPU while it is awake, which makes two waits of one.
	def waited($caller; $name; $type; $lock; $holder; $release):
		(called_by($caller) | map(select(.type == $type))) as $rows |
		all($rows[]; .lock == $lock) and ($rows | total | near(waits("^" + $name + "$"); 0.05)) and
		($rows | map(select(.holder.comm == $holder)) | count >= 3 and count <= 6 and (total | at_least(300)) and
			all(.[].holder.caller // empty; function == $release));
	def long_waits_in: [.rows[] | select(.wait.total_ns > 1e8).caller | function] | unique;'

# On a busy host, a waiter would lose its CPU around its sleep, and the workload measures that too.
renice -n -15 -p $$ >/dev/null

# begin SCENE [WRAPPER...]: returns once the workload waits at its gate, with its id in $!.
begin() {
	rm -f ready go
	GATED=1 background "${@:2}" "${WORKLOAD[@]}" "$1" >actors
	await test -e ready
}

# follow PID SUBCOMMAND ARGS...: opens the gate, and traces the workload to its end.
follow() {
	report plain_libc perf-locks "$2" --format json --output run.json -p "$1" "${@:3}" -- "${OPEN_GATE[@]}"
}

# trace SCENE SUBCOMMAND ARGS...
trace() {
	begin "$1"
	follow $! "${@:2}"
}

# look SCENE STATUS [WRAPPER...]: leaves in run.json what "stuck" says of the workload, PID.
look() {
	lingering "${@:3}" "${WORKLOAD[@]}" "$1" >actors
	PID=$!
	[ $# = 2 ] || PID=$(pgrep -P $PID)
	exits "$2" plain_libc perf-locks stuck --format json -p "$PID" >run.json
}

# A wrapper: the workload has ids and mounts of its own, and its first process ends with us.
# shellcheck disable=SC2034
CONTAINER=(unshare -pf --kill-child --mount-proc)

# The wrapper ignores the signal that ends other workloads.
tear_down() {
	local child
	while read -r child; do kill -KILL "$child" 2>/dev/null || true; done <"$SCRATCH/.children"
}
