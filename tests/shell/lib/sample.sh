# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# The saved run of the first format, and one with a hostile name.

SAMPLE=$TOP/tests/data/run-v1.json
HOSTILE=$'</script><img src=x onerror=alert(1)>;"\\\n\e[2J'

hostile_run() {
	jq --arg name "$HOSTILE" '.rows[0] |= (.comm = $name | .caller = $name | .stack[0] = $name)' "$SAMPLE" >hostile.json
}
