#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# top, driven through tmux.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

terminal() {
	tmux -u -S "$SCRATCH/tmux" -f /dev/null "$@"
}

tear_down() {
	terminal kill-server 2>/dev/null || true
}

on_screen() {
	terminal capture-pane -p >"$SCRATCH/screen"
	grep -qE -- "$1" "$SCRATCH/screen"
}

# press KEY PATTERN
press() {
	terminal send-keys "$1"
	await on_screen "$2"
}

# For three intervals.
is_frozen() {
	local before
	on_screen PAUSED && before=$(cat screen) && sleep 0.6 && on_screen PAUSED && [ "$(cat screen)" = "$before" ]
}

test_keys() {
	background known_waits pipe 9999 20 $'<\e[2J\a>'
	background known_waits rwsem 9999 5
	terminal new-session -d -x 170 -y 40 'stty -g >before; perf-locks top -I 0.2; echo "status $?"; stty -g >after; sleep 300'
	await on_screen 'mutex +(anon_)?pipe_read\+0x'
	press S 'sorted by contended'
	await sh -c "tmux -S $SCRATCH/tmux capture-pane -p | grep -m 1 -E 'chmod_common|pipe_read' | grep -q chmod_common"
	press l 'ffff[0-9a-f]+ +pipe_inode_info.mutex +mutex'
	press t 'by thread'
	press / 'Filter:'
	terminal send-keys 2J Enter
	await on_screen ' <\\x1b\[2J\\x07> *$'
	press Escape 'q quit'
	press c 'by caller'
	terminal send-keys / pipe_read Enter
	await on_screen 'Filter: pipe_read *$'
	lacks chmod_common screen
	terminal resize-window -x 170 -y 150
	press Enter 'vfs_read\+0x'
	await on_screen '\|#+ *\|'
	has 'holder.* held it' screen
	press Enter 'by caller'
	press p PAUSED
	# A screen can be caught half drawn.
	await is_frozen
	terminal send-keys p
	press '?' 'this help'
	terminal resize-window -x 5 -y 2
	sleep 0.3
	terminal resize-window -x 200 -y 30
	press o 'holder +splice_file_to_pipe'
	press q 'status 0'
	await cmp before after
	lacks 'sorted by' screen
}

test_holders_and_findings_in_80_columns() {
	# shellcheck disable=SC2046
	background stalls 4 20 $(printf 'pipe:100 %.0s' {1..600}) >/dev/null
	terminal new-session -d -x 80 -y 24 "perf-locks top -I 0.2 -p $!"
	await on_screen '^ *[0-9]+ +[0-9.]+ m?s +cart_lock +mutex +add_item +keeper +pipe *$'
	has 'holder +cause' screen
	press Enter 'archiver\[[0-9]+\] is at the other end'
	has 'keeper.* held it' screen
	has '[0-9]+%  waiting for a pipe' screen
	press o 'cart_lock +mutex +add_item +keeper +keep'
	press Enter 'cart_lock, held across read'
}

test_losses_stay_in_sight() {
	background storm mixed 60
	terminal new-session -d -x 150 -y 7 'perf-locks top -I 0.2 -M 8'
	await on_screen 'waits? (lost|with no caller): '
}

test_a_stopped_terminal_does_not_keep_it() {
	terminal new-session -d -x 150 -y 20 \
		'stty -g >before; sh -c "echo \$\$ >pid; exec perf-locks top -I 0.1"; stty -g >after; sleep 300'
	await on_screen 'sorted by'
	terminal send-keys C-s
	await grep -q wait_woken "/proc/$(cat pid)/wchan"
	kill "$(cat pid)"
	await cmp before after
}

test_needs_a_terminal() {
	refuses 1 'top needs a terminal' perf-locks top
}

run_tests "$@"
