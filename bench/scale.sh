#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The commands that grow most with their input: their CPU time for ten times as much of it.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

# spend NAME ARGS...
spend() {
	/usr/bin/time -f '%U %S' -o "$DATA/time" perf-locks "${@:2}" >/dev/null 2>"$DATA/log" ||
		{ cat "$DATA/log" >&2 && exit 1; }
	sample "$1" "$(awk '{ print $1 + $2 }' "$DATA/time")"
}

# beside NAME THREADS PROCESSES
beside() {
	rm -f "$DATA/ready"
	LINGER=$DATA/ready shards "$2" "$3" &
	STARTED+=($!)
	timeout 120 sh -c 'until [ -e "$0" ]; do sleep 0.05; done' "$DATA/ready"
	spend "why.$1" why -p "${STARTED[0]}" --duration 1
	spend "watch.$1" watch -p "${STARTED[0]}" --duration 1
	spend "stuck.$1" stuck -p "${STARTED[0]}"
	stop_started
}

for _ in $(seq "${ROUNDS:-3}"); do
	beside few-threads 1000 1
	beside many-threads 10000 1
	beside few-processes 3 50
	beside many-processes 3 500
done

for command in why watch stuck; do
	echo "$command, seconds of CPU: $(figure $command.many-threads 1) for 10,000 busy threads," \
		"$(figure $command.many-processes 1) for 500 processes"
	target "$command: 10,000 busy threads, to 1,000" $command.many-threads $command.few-threads '<=' 12
	target "$command: 500 busy processes, to 50" $command.many-processes $command.few-processes '<=' 12
done
finish
