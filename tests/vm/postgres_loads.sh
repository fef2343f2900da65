#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A server is too slow here, but each kernel's verifier must take the programs.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"

test_postgres_programs_attach() {
	json postgres --binary "$PG_BIN/postgres" -o -v -t --hold --queries --events -- true
	expect '.sources == ["postgres"]'
}

run_tests "$@"
