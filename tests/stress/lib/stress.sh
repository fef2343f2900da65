# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# What the endurance tests share. "make stress" sets STRESS=full; without it they run a short form.

# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../shell/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"

# in_full FULL SHORT: prints the one that applies.
in_full() {
	if [ "${STRESS:-}" = full ]; then echo "$1"; else echo "$2"; fi
}

# The harness shows a test's own output only if it fails.
exec 3>&1
figure() {
	echo "   $*" >&3
}

tear_down() {
	stop_clusters
}

# Starts a command that does nothing until the pipe "gate" is written to.
behind_gate() {
	rm -f gate && mkfifo gate
	background sh -c 'read -r _ <gate; exec "$@" >/dev/null' sh "$@"
}
