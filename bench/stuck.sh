#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# How long "stuck" takes on a machine with 10,000 threads, and how often it errs on a busy one.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

ROUNDS=${ROUNDS:-5}
started=()

stop_started() {
	[ ${#started[@]} = 0 ] || kill "${started[@]}" 2>/dev/null || true
	wait
	started=()
}
trap 'stop_started; rm -rf "$DATA"' EXIT

for scene in idle asleep; do
	LINGER=$DATA/$scene hangs $scene 10000 >/dev/null &
	started+=($!)
	timeout 120 sh -c 'until [ -e "$0" ]; do sleep 0.05; done' "$DATA/$scene"
	sleep 0.5
	for _ in $(seq "$ROUNDS"); do
		timed $scene perf-locks stuck
		sample $scene.limit 1000
	done
	stop_started
done

for load in 'threads storm 8 3600000' 'storm mixed 3600'; do
	$load >/dev/null &
	started+=($!)
done
sample healthy "$(for _ in $(seq 100); do perf-locks stuck --format json 2>/dev/null; done | jq -s 'map(select(.findings == [])) | length')"
sample looks 100
stop_started

target "10,000 idle threads: seconds" idle.ms idle.limit '<=' 1
target "10,000 threads behind one holder: seconds" asleep.ms asleep.limit '<=' 1
target "a busy machine: looks with no hang, of 100" healthy looks '>=' 1
finish
