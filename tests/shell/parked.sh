#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Locks whose waiters may sleep on another word: those of C++, Abseil and parking_lot.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

# C++20's latch, barrier and semaphore are inlined, and leave nothing but a futex call to see.
INLINED=(--idle-in '*at_latch*,*at_barrier*,*at_semaphore*')

# In a round, "first" keeps two "next" waiting for 200 ms.
# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def scene($name): rows("(^|::)wait_" + $name + "\\+");
	def held_by($comm): map(select(.holder.comm == $comm)) | total;
	def is_inner_mutex($runtime): $runtime == "c++" and .runtime == "glibc" and .wait.total_ns < 1e8;
	def waited($name; $runtime; $type; $rounds): scene($name) as $all | ($all | map(select(.type == $type))) as $rows |
		($rows | all(.runtime == $runtime or is_inner_mutex($runtime)) and (map(.lock) | unique | length == 1)) and
		($rows | map(select(.runtime == $runtime)) | held_by("first") | at_least($rounds * 400)) and
		($all | total | near(waits("^" + $name + "$"); 0.05));
	def shows_no_idler: any(.rows[]; .wait.total_ns > 1e8 and (.caller | test("wait_") | not)) | not;'

# A waiter that is woken on a busy host would wait for a CPU in the library, which the workload measures too.
renice -n -15 -p $$ >/dev/null

# standard_locks PROGRAM RUNTIME
standard_locks() {
	json pthread -o "${INLINED[@]}" -- "$1" 2 2
	expect "waited(\"read\"; \"$2\"; \"rwlock:R\"; 2) and waited(\"timed_read\"; \"$2\"; \"rwlock:R\"; 2)"
	expect "waited(\"timed_write\"; \"$2\"; \"rwlock:W\"; 2) and (scene(\"write\") | total | near(waits(\"^write$\"); 0.05))"
	expect "waited(\"timed\"; \"$2\"; \"mutex\"; 2) and waited(\"recursive\"; \"$2\"; \"mutex\"; 2)"
	expect "waited(\"once\"; \"$2\"; \"once\"; 1) and waited(\"static\"; \"c++\"; \"once\"; 1)"
	expect 'shows_no_idler and .hidden_ns > 4e8 and (scene("read") | all(.lock == "lock_read"))'
}

test_libstdcxx_and_abseil() {
	standard_locks parked glibc
	expect 'waited("absl"; "abseil"; "mutex"; 2) and any(scene("absl")[]; .lock == "lock_absl")'
	expect 'waited("absl_read"; "abseil"; "rwlock:R"; 2) and waited("absl_write"; "abseil"; "mutex"; 2)'
	expect 'waited("absl_notified"; "abseil"; "mutex"; 2) and (scene("absl_notified") | held_by("next") | at_least(160))'
}

test_libcxx() {
	standard_locks parked-libc++ c++
}

test_parking_lot() {
	json pthread -o -- parked_rust 2 2
	expect 'waited("even"; "parking_lot"; "mutex"; 2) and waited("odd"; "parking_lot"; "mutex"; 2)'
	expect 'scene("even") + scene("odd") | map(.lock) | unique | length == 2'
	expect 'waited("timed"; "parking_lot"; "mutex"; 2) and waited("notified"; "parking_lot"; "mutex"; 2)'
	expect 'waited("read"; "parking_lot"; "rwlock:R"; 2) and waited("write"; "parking_lot"; "rwlock:W"; 2)'
	expect 'waited("once"; "parking_lot"; "once"; 1) and shows_no_idler'
}

test_counts() {
	json pthread -- parked_rust 1 3
	expect 'scene("even") | known(3; 200; "^even$")'
	json pthread -- parked 1 3
	expect 'scene("absl") | map(select(.type == "mutex")) | known(3; 200; "^absl$")'
	json pthread -- parked-libc++ 1 3
	expect 'scene("read") | map(select(.type == "rwlock:R")) | known(3; 200; "^read$")'
}

test_why() {
	local program
	for program in parked-libc++ parked_rust; do
		json why "${INLINED[@]}" -- $program 1 1
		expect 'adds_up and part(is("sleep"; "first")) > 0.8'
	done
}

test_stuck() {
	local scene
	for scene in 'parked abseil absl' 'parked-libc++ c++ timed' 'parked_rust parking_lot timed'; do
		# shellcheck disable=SC2086
		set -- $scene
		rm -f ready
		GATED=1 background "$1" 2 1
		await test -e ready
		json stuck "${INLINED[@]}" -p $!
		expect "[.threads[] | select(.blocked)] | all(.comm == \"next\") and (map(select(.stack[0] | test(\"wait_$3[+]\"))) |
			length == 2 and all(.runtime == \"$2\" and .type == \"mutex\" and (.lock | test(\"lock_$3$\"; \"i\"))))"
		kill $!
	done
}

run_tests "$@"
