#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each kernel's verifier must take the programs that no other test in a guest loads.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"

# A server is too slow here.
test_postgres_programs_attach() {
	json postgres --binary "$PG_BIN/postgres" -o -v -t --hold --queries --events -- true
	expect '.sources == ["postgres"]'
}

test_go_programs_attach() {
	json pthread -o -- go_waits mutex 1 100
	expect 'rows("^main.addItem") | count >= 1 and all(.runtime == "go")'
}

run_tests "$@"
