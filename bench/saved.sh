#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Opening a large saved run, beside a program that only parses it.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

# Each row is of another lock, thread and stack.
jq -c '.rows as $rows | .rows = [range(100000) as $i | $rows[$i % ($rows | length)] |
	.addr = "0xff00\($i)" | .tid = $i + 1 | .stack[1] = "function_\($i % 5000)+0x10"]' \
	"$TOP/tests/data/run-v1.json" >"$DATA/run.json"
for _ in $(seq "$((${ROUNDS:-5} * 2))"); do
	timed jq jq empty "$DATA/run.json"
	timed ours perf-locks contention -i "$DATA/run.json"
done

for _ in $(seq "${ROUNDS:-5}"); do
	sample few "$(grouping 100000)"
	sample many "$(grouping 1000000)"
done

bound "grouping 100,000 findings, in ms" few '<=' 1000
target "ten times as many, to that" many few '<=' 12
echo "100,000 rows: jq $(figure jq.ms) ms, perf-locks $(figure ours.ms) ms"
target "opening a saved run, to the time of jq empty" ours.ms jq.ms '<=' 1.00
finish
