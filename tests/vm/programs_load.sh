#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each kernel's verifier must take the programs that no other test in a guest loads.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
# shellcheck source=tests/shell/lib/watch.sh
. "$TOP/tests/shell/lib/watch.sh"

# A server is too slow here.
test_postgres_programs_attach() {
	json postgres --binary "$PG_BIN/postgres" -o -v -t --hold --queries --events -- true
	expect '.sources == ["postgres"]'
}

test_go_programs_attach() {
	json pthread -o -- go_waits mutex 1 100
	expect 'rows("^main.addItem") | count >= 1 and all(.runtime == "go")'
}

# The meters, and all that watch adds to why.
test_the_flight_recorder() {
	watch_stalls -- 2 500 sleep:1500
	expect 'keepers | any(.findings[0].cause.kind == "sleep")'
	lacks 'cannot trace' err
}

test_the_meters_of_uprobes() {
	json why --source postgres --binary "$PG_BIN/postgres" --max-overhead 2 -- true
	json why --source pthread --max-overhead 2 -- go_waits mutex 1 100
	expect 'any(.rows[]; .runtime == "go") and .overhead.spent_ns > 0'
}

run_tests "$@"
