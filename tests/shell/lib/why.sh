# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# For the tests of "why": what to ask of findings, and cgroups of either version.

JQ_FUNCTIONS+='
	def time: map(.wait_ns) | add // 0;
	# In an emulated guest, what a workload measures around a wait can take as long as that.
	def near($spans; $error): ($spans | add) as $sum | $sum > 0 and
		(. - $sum | fabs) <= (if env.GUEST_KERNEL then 0.5 else $error end) * $sum;

	# Of a stack: its innermost frame is in that function; or any frame is.
	def starts_in($function): .[0] // "" | startswith($function + "+");
	def passes($function): any(.[]?; startswith($function + "+"));

	# Of a finding.
	def holder: .chain[-1].holder;
	def holders: [.chain[].holder.comm];
	def locks: [.chain[].lock];
	def is($kind; $comm): .cause.kind == $kind and holder.comm == $comm;
	def is($kind; $comm; $function): is($kind; $comm) and (.cause.stack | starts_in($function));

	def last_lock: .chain | map(select(.type != "call"))[-1];
	# The holder of its last lock waits in that function, for an answer from $callee.
	def asks($kind; $comm; $function; $callee): (.chain[-1] | .type == "call" and .lock == $kind and .holder.comm == $callee) and
		(last_lock.holder | .comm == $comm and (.stack | starts_in($function)));

	# Of a run.
	def part(condition): (.findings | map(select(condition)) | time) / .waited_ns;
	# On a busy host, waiters that were woken really do wait long for a CPU.
	def mostly(condition): (.findings[0] | condition) and .findings[0].wait_ns >=
		(if env.GUEST_KERNEL then 0.5 else 0.8 end) * (.waited_ns - (.findings[1:] | map(select(.cause.kind == "wakeup")) | time));
	def spares($comm): part(holder.comm == $comm) < 0.05;
	# No workload measures its spins in the kernel, which are long if the host takes a CPU away.
	def as_measured: [.waited_ns, (.findings | map(select(.chain[0].type != "spinlock")) | time)] | any(near(waits(""); 0.05));
	def adds_up: .waited_ns as $waited | (.findings | time) == $waited and
		(.findings | map(select(.cause.kind != "unknown")) | time) == .explained_ns and
		(.findings | map(.wait_ns) | . == (sort | reverse)) and .thread_time_ns >= $waited and
		all(.findings[]; (.chain | length > 0) and (.share - .wait_ns / $waited | fabs) < 0.01 and
			(.cause.kind != "unknown" or (.cause.reason | length > 0)));'

# explain ARGS...: as json, for a workload that measures every wait.
explain() {
	json why "$@"
	expect adds_up
	# In an emulated guest, even to start threads takes long waits for the kernel's locks.
	if [ -z "${GUEST_KERNEL:-}" ]; then expect as_measured; else expect '.waited_ns >= 0.95 * (waits("") | add)'; fi
}

# explain_gated COMMAND...: as explain, with -p, of a workload that has come to its pass_gate().
# What it prints is left in actors.
explain_gated() {
	GATED=1 background "$@" >actors
	local pid=$!
	await test -e ready
	explain -p $pid -- "${OPEN_GATE[@]}"
}

# hang SCENE COUNT: starts "hangs", and sets WAITERS to their process and HOLDER to its thread.
hang() {
	lingering hangs "$@" >ids
	# shellcheck disable=SC2034
	read -r WAITERS HOLDER <ids
}

# id_of NAME [FILE]: the id that the workload printed for that thread.
id_of() {
	awk -v name="$1" '$2 == name { print $1; exit }' "${2:-out}"
}

CGROUPS=()

# new_cgroup V1_CONTROLLER V2_CONTROLLER: sets CGROUP to its directory, and CGROUP_VERSION.
new_cgroup() {
	local parent
	parent=$(awk -v name="$1" '$3 == "cgroup" && $4 ~ "(^|,)" name "(,|$)" { print $2; exit }' /proc/mounts)
	if [ -n "$parent" ]; then
		CGROUP_VERSION=1
		# Below our own, so that its limits still hold. Version 2 does not allow that.
		parent+=$(awk -F: -v name="$1" '$2 ~ "(^|,)" name "(,|$)" { print $3 }' /proc/self/cgroup)
	else
		CGROUP_VERSION=2
		parent=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
		grep -qsw "$2" "$parent/cgroup.controllers" || skip "no cgroup controller for $2"
		grep -qw "$2" "$parent/cgroup.subtree_control" || echo "+$2" >"$parent/cgroup.subtree_control"
	fi
	export CGROUP=${parent%/}/perf-locks-test.$$
	mkdir "$CGROUP"
	CGROUPS+=("$CGROUP")
}

# limit V1_FILE V1_VALUE V2_FILE V2_VALUE
limit() {
	[ "$CGROUP_VERSION" = 1 ] || shift 2
	echo "$2" >"$CGROUP/$1"
}

remove_cgroups() {
	local group
	for group in "${CGROUPS[@]}"; do await rmdir "$group"; done
}
