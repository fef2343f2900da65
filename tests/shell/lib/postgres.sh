# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Real servers on unix sockets. PG_BIN chooses the build.

PG_BIN=${PG_BIN:-$(find /usr/lib/postgresql -mindepth 2 -maxdepth 2 -name bin | sort -V | tail -n 1)}
export PGUSER=postgres PGDATABASE=postgres PATH=$PG_BIN:$PATH
CLUSTERS=()

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

# Runs initdb once, for all the clusters that this script starts.
prepare_clusters() {
	FRESH_CLUSTER=$(mktemp -d)
	export FRESH_CLUSTER
	trap 'rm -rf "$FRESH_CLUSTER"' EXIT
	chown 65534 "$FRESH_CLUSTER"
	(cd / && as_nobody initdb -N -A trust -U postgres --wal-segsize 1 "$FRESH_CLUSTER" >/dev/null)
}

# start_cluster DIR SCALE [SETTING...]: makes it PGHOST, and sets POSTMASTER.
start_cluster() {
	local dir=$1 scale=$2
	shift 2
	install -d -o 65534 -m 700 "$dir"
	CLUSTERS+=("$dir")
	export PGHOST=$dir
	(
		cd /
		if [ -n "${FRESH_CLUSTER:-}" ]; then
			cp -a "$FRESH_CLUSTER/." "$dir"
		else
			as_nobody initdb -N -A trust -U postgres "$dir"
		fi
		printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$dir'" "$@" >>"$dir/postgresql.conf"
		as_nobody pg_ctl -w -D "$dir" -l "$dir/log" start
		[ "$scale" = 0 ] || pgbench -q -i -s "$scale"
	) >"$dir.log" 2>&1 || { cat "$dir.log" >&2 && return 1; }
	# shellcheck disable=SC2034
	POSTMASTER=$(head -n 1 "$dir/postmaster.pid")
}

stop_clusters() {
	local dir
	for dir in "${CLUSTERS[@]}"; do
		(cd / && as_nobody pg_ctl -s -D "$dir" -m immediate stop) || true
	done
}
