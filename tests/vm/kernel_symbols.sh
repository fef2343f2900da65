#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What needs modules, or variables in kallsyms.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"

# Where emulated CPUs take turns, threads meet only if a turn ends inside a hold: twice a second or so.
test_static_lock() {
	json contention -a -l -L tasklist_lock -- storm rwlock 8
	expect '.rows | map(.lock) - ["tasklist_lock+0x4", "tasklist_lock+0x8"] == ["tasklist_lock"]'
}

# The guest's root is an overlay, whose code is a module.
test_module_frames() {
	json contention -v -S ovl_ -- sh -c 'for i in 1 2 3 4; do
		perl -e "open F, q(>>), q(shared); syswrite F, q(x) x 99999 for 1..200" & done; wait'
	expect '.rows | length > 0 and any(.[].stack[]; test("^ovl_write_iter\\+0x"))'
}

run_tests "$@"
