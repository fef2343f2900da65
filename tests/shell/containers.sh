#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Containers, seen from the host and from inside, and the ways to run as a service. No runtime is
# needed: a container is its namespaces, its cgroup, and the files that the runtime leaves.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

ID=$(printf '0123456789abcdef%.0s' 1 2 3 4)

tear_down() {
	remove_cgroups
}

# Makes ./contain, which runs a command in the container of that id.
new_container() {
	local root group
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ -n "$root" ] || skip "no cgroup v2 hierarchy"
	group=$root/test$$-$ID.scope
	mkdir "$group"
	CGROUPS+=("$group")
	printf '#!/bin/sh\necho $$ >%s/cgroup.procs\nexec unshare -pf --mount-proc --kill-child "$@"\n' "$group" >contain
	chmod +x contain
	mkdir -p var/log/containers "var/lib/docker/containers/$ID" var/lib/containers/storage/overlay-containers
}

# on_node COMMAND...: its process 1 has ./var for /var.
on_node() {
	unshare -pfm --mount-proc sh -c 'mount --bind var /var && "$@"; exit' sh "$@"
}

test_a_finding_names_the_pod() {
	new_container
	ln -s /nowhere "var/log/containers/shop-7d9f_retail_api-$ID.log"
	report on_node perf-locks why --format json --output run.json -- ./contain slow_holder sleep
	expect '.findings[0] | is("sleep"; "holder") and .waiters.container == holder.container and
		holder.container == {id: "'"$ID"'", name: "api", pod: "retail/shop-7d9f", pid: 1}'
	report perf-locks why -E 1 -i run.json
	equal "$(cat out err | grep -c 'process 1 in the container api of the pod retail/shop-7d9f$')" 1
}

# hang_in_container [OPTION...]: what "stuck" says of a deadlock there is left in out.
hang_in_container() {
	on_node sh -c './contain threads deadlock 1 20 >said & until grep -qs stuck said; do sleep 0.05; done
		perf-locks stuck -p "$(pgrep -P $!)" "$@"; [ $? = 3 ]' sh "$@" >out
}

test_stuck_names_the_container() {
	new_container
	hang_in_container
	has 'process 1 in the container 0123456789ab$' out
	echo "[{\"id\": \"other\"}, {\"id\": \"$ID\", \"names\": [\"from-podman\"]}]" \
		>var/lib/containers/storage/overlay-containers/containers.json
	rm said
	hang_in_container --format json
	expect 'all(.threads[]; .container.name == "from-podman" and .container.pid == 1)' out
	echo '{"Name": "/from\u001b[2Jdocker"}' >"var/lib/docker/containers/$ID/config.v2.json"
	rm said
	hang_in_container
	has 'in the container from\\x1b\[2Jdocker$' out
}

test_a_container_says_what_it_cannot_see() {
	report unshare -pf --mount-proc perf-locks why --source kernel --duration 0.1 --format json --output run.json
	expect 'any(.notes[]; test("--pid=host"))'
}

# in_image ARGS...: the static build alone in a root, as a privileged container with the host's processes.
in_image() {
	mkdir -p image/{proc,sys,dev,var/log/perf-locks}
	cp "$TOP/${O:-build}/static/perf-locks" image/
	exec unshare -mnuiC sh -c 'mount -t proc none image/proc && mount --rbind /sys image/sys &&
		mount --rbind /dev image/dev && exec chroot image /perf-locks "$@"' sh "$@"
}

test_the_static_build_needs_no_library() {
	background shopd 60
	(in_image why -p $! --duration 1 --format json) >run.json
	expect 'any(.findings[]; is("pipe"; "flusher"; "flush_journal") and locks == ["cart_lock", "journal_lock"])'
	background in_image serve --source pthread -p $! --listen 0 2>err
	await grep -q serving err
	nsenter -n -t $! sh -c 'busybox ip link set lo up && curl -sf "$0"' "$(grep -o 'http://.*' err)" >out
	has '^# TYPE perf_locks_waits_total' out
}

# await_stall DIR COMMAND...: that flight recorder must explain a stall, and save it there.
await_stall() {
	local dir=$1
	shift
	background "$@" -vv >log 2>err
	await grep -q 'debug: tracing' err
	stalls 2 500 sleep:1500
	await grep -rqs '"kind": "sleep".*take_nap' "$dir"
	lacks 'denied|not permitted|CAP_|pid=host' err
}

test_the_daemonsets_command() {
	local -a args
	mapfile -t args < <(sed -n 's/^ *args: //p' "$TOP/contrib/daemonset.yml" | jq -r '.[]')
	await_stall image/var/log/perf-locks in_image "${args[@]}"
}

# With the unit's capabilities, and what it makes read-only.
test_the_units_command() {
	local unit=$TOP/contrib/perf-locks-watch.service caps
	local -a command
	caps=$(sed -n '/^CapabilityBoundingSet=/{s/.*=//; s/CAP_/+/g; s/ /,/g; p}' "$unit")
	read -ra command < <(sed -n 's/^ExecStart=//; T; s/\$OPTIONS//p' "$unit")
	mkdir -p logs/perf-locks
	await_stall logs unshare -m sh -c 'mount --bind logs /var/log && for d in /usr /etc; do mount -o bind,ro $d $d; done &&
		exec "$@"' sh setpriv --no-new-privs --inh-caps -all --bounding-set "-all,${caps,,}" "${command[@]}"
}

run_tests "$@"
