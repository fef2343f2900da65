# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# For the tests of Python, Java and Ruby. Each sets WORKLOAD to the command that takes a scene's name.
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def function: sub(" \\(.*"; "");
	def called_by($caller): [.rows[] | select(.caller // "" | function == $caller)];
	# Ruby has a mutex inside the GVL, for which any thread may wait a moment.
	def is_own_lock: .lock != "ruby_internal";
	def functions: map(function);

	# Of a run with -o: three waits in that function, which were measured under that name. The
	# holder kept each for 100 ms or more. On a busy host, the wait for a CPU after it is as long;
	# and a waiter may be awake by its own timer at the release, which then has no place, or lose
	# its CPU while it is awake, which makes two waits of one.
	def waited($caller; $name; $type; $lock; $holder; $release):
		(called_by($caller) | map(select(.type == $type and is_own_lock))) as $rows |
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

# with_other_version SYMBOL OFFSET TEXT: from here on, WORKLOAD runs a copy of the interpreter that
# has TEXT at that offset in the constant SYMBOL.
with_other_version() {
	local library file address start offset program=${WORKLOAD[0]}
	library=$("$(readelf -p .interp "$program" | grep -o '/.*')" --list "$(realpath "$program")" | awk '/lib(python|ruby)/ { print $3 }')
	file=$PWD/$(basename "${library:-$program}")
	cp "${library:-$program}" "$file"
	WORKLOAD[0]=$file
	[ -z "$library" ] || WORKLOAD=(env LD_PRELOAD="$file" LD_LIBRARY_PATH="$PWD" "$program" "${WORKLOAD[@]:1}")
	address=0x$(nm -D "$file" | awk -v name="$1" '$3 == name { print $1 }')
	read -r start offset < <(objdump -h "$file" | awk '$2 == ".rodata" { print "0x" $4, "0x" $6 }')
	printf %s "$3" | dd of="$file" bs=1 seek=$((address - start + offset + $2)) conv=notrunc status=none
}

# A wrapper: the workload has ids and mounts of its own, and its first process ends with us.
# shellcheck disable=SC2034
CONTAINER=(unshare -pf --kill-child --mount-proc)

# The wrapper ignores the signal that ends other workloads.
tear_down() {
	local child
	while read -r child; do kill -KILL "$child" 2>/dev/null || true; done <"$SCRATCH/.children"
}
