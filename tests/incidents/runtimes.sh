# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Languages with locks and frames of their own.

incident_python_gil() {
	start /usr/bin/python3 "$TOP/tests/incidents/echo_server.py"
	why -p "$LOAD"
	root_cause 'link.type == "gil" and kind("running") and
		any(.cause.stack[]; test("^crunch_report \\(.*echo_server.py:"))'
}

incident_java_monitor() {
	start java -XX:-UsePerfData -cp "$LOADS" Ledger
	why -p "$LOAD"
	root_cause 'link.type == "monitor" and holder.comm == "reconciler" and kind("sleep") and
		any(.cause.stack[]; named("Ledger.reconcile"))'
}
