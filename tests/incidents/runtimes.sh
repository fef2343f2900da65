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

incident_puma_mutex() {
	is_real
	start_backend
	puma_shop
	crowd mutex 1
	why -p "$SERVER" --duration 5
	root_cause 'up_to_calls | link.lock == "TOKEN_LOCK" and passes("refresh_token") and .cause.peer.comm == "pricing-api"'
}

incident_puma_gvl() {
	is_real
	puma_shop
	crowd gvl 1
	why -p "$SERVER"
	root_cause 'link.type == "gvl" and kind("running") and cause_in("render_report")'
}

incident_puma_pool() {
	is_real
	start_backend
	puma_shop
	crowd pool
	pool_is_kept_by refresh_token 3 '.cause.peer.comm == "pricing-api"'
}
