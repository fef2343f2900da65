#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Command lines that were written for perf lock, and the help of each subcommand.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

# Names cannot be had from this machine's kernel.
SYMBOLS=(--kallsyms "$TOP/tests/data/kallsyms")

unpack() {
	xzcat "$TOP/tests/data/mixed.data.xz" >perf.data
}

# alike 'WORDS OF perf lock' 'WORDS OF perf-locks': both print the same, and it is not nothing.
alike() {
	eval "\"\$TOP/shim/perf\" lock \"\${SYMBOLS[@]}\" $1" >theirs 2>&1 || fail "$1: $(cat theirs)"
	eval "perf-locks \"\${SYMBOLS[@]}\" $2" >ours 2>&1
	[ -s ours ]
	diff theirs ours || fail "$1 is not $2"
}

test_perfs_values() {
	unpack
	perf-locks contention "${SYMBOLS[@]}" -q -x ', ' -E 0 -M 100 -t -F contended 2>out
	has '^1,  [0-9]+,  [0-9]+,  waiter$' out
	equal "$(wc -l <out)" 1
	alike "con -t -x '' -E -1" 'con -t -E 1'
	alike "con -Y 'rwsem mutex,' -S 'nosuch vfs_read'" 'con -Y rwsem,mutex -S nosuch,vfs_read'
	alike 'con -v --max-stack 0x2 -M 0' 'con -v --max-stack 2'
	alike 'con -t -k wait_min -k wait_max -F avg_wait -F contended' 'con -t -k wait_max -F contended'
	alike 'report -c -t' 'report -t'
	alike 'info --ma --no-threads' 'info -m'
}

test_options_before_the_subcommand() {
	unpack
	mv perf.data other.data
	alike '-qfi other.data con' 'con -q -i other.data'
	alike '-viother.data --no-verbose -- report' 'report -i other.data'
	alike "--inp other.data --k ${SYMBOLS[1]} con" 'con -i other.data'
	refuses 129 Usage perf-locks -i
	with_tracefs "$TOP/shim/perf" lock -fD -i other.data "${SYMBOLS[@]}" -q record -N -o new.data -- known_waits pipe 2 20
	json contention -i new.data
	expect 'pipe | count == 2'
}

# A thread may also wait for one of the kernel's own mutexes as it exits.
test_options_after_the_command() {
	"$TOP/shim/perf" lock con -b -i no.data known_waits pipe 2 20 -t -Y mutex -S pipe_read -x, 2>err
	has '^1, .*, waiter$' err
}

test_script_is_perfs_through_the_shim() {
	unpack
	mv perf.data other.data
	perf script -i other.data -F comm,tid,event --ns >expected 2>/dev/null
	has contention_begin expected
	PATH=$TOP/shim:$PATH perf lock -qi other.data script -F comm,tid,event --ns 2>/dev/null | diff - expected
	alike 'script -fi other.data' 'script -i other.data'
}

subcommands() {
	perf-locks -h | grep -oP '^    \K[a-z]+' | grep -vx record
}

# Lines of: an option that the subcommand's help lists, whether it has a value, and its text.
listed() {
	perf-locks "$1" --help | sed -nE 's/^ +(-., )?(--[a-z-]+) ([[A-Z][^ ]*)? +(.*)/\2|\3|\4/p'
}

test_help_lists_what_is_taken() {
	local command option value own status
	for command in $(subcommands); do listed "$command"; done | cut -d '|' -f 1,2 | sort -u -t '|' -k 1,1 >all
	[ "$(wc -l <all)" -gt 50 ]
	for command in $(subcommands); do
		perf-locks "$command" --help >help
		has "Usage: perf locks $command" help
		own=$(listed "$command")
		[ -z "$(cut -d '|' -f 1 <<<"$own" | sort | uniq -d)" ] || fail "$command lists an option twice"
		# These say so.
		if grep -q "see 'contention -h'" help; then own+=$(listed contention); fi
		while IFS='|' read -r option value; do
			status=0
			# The first --help may be taken for the value.
			perf-locks "$command" "$option" --help --help >/dev/null 2>err || status=$?
			if [[ $own == *"$option|"* ]]; then
				equal "$command $option $status" "$command $option 0"
			elif [[ $own != *"$option"* ]]; then
				equal "$command $option $status" "$command $option 129"
			fi
		done <all
	done
}

# What to give an option so that it shows. Most change the report; a file or task that does not
# exist is an error only to code that looks for it.
declare -A VALUES=([--symfs]=. [--cpu]=99 [--pid]=4194303 [--tid]=4194303 [--cgroup-filter]=nosuch [--source]=pthread
	[--pgdata]=/no/such [--binary]=/no/such [--duration]=1 [--interval]=0.1 [--input]=no.data [--type-filter]=rwlock
	[--lock-filter]=0x10 [--callstack-filter]=nosuch [--key]=wait_p99 [--field]=failed [--entries]=1
	[--field-separator]=',' [--format]=json [--output]=report [--fail-above]=1 [--listen]=127.0.0.1:0
	[--textfile]=/no/such [--max-callers]=1 [--inject-delay]=1us@tasklist_lock [--map-nr-entries]=8 [--max-stack]=1
	[--stack-skip]=6 [--kallsyms]=/no/such [--vmlinux]=/no/such [--idle-in]=main [--busy-in]=main [--wrappers]=main
	[--max-overhead]=2 [--threshold]=1s [--dir]=/no/such [--dir-size]=1M [--record]=/no/such)

# What an option needs beside it.
needs() {
	case $1:$2 in
	*:--cumulative) echo -I 0.1 ;;
	*:--dir-size) echo --dir saved ;;
	contention:--caller) echo -t ;;
	contention:--max-stack) echo -v ;;
	serve:--interval) echo --textfile /no/such ;;
	postgres:* | pthread:* | why:* | stuck:* | watch:*) ;;
	*:--pgdata | *:--binary | *:--queries) echo --source postgres ;;
	*:--idle* | *:--busy-in | *:--wrappers | *:--futex-calls | *:--init-stacks | *:--events) echo --source pthread ;;
	esac
}

outcome() {
	timeout 30 perf-locks "$@" 2>&1 </dev/null || echo "status $?"
}

# Each is tried as a user would give it, up to where the trace fails for want of its cgroup or task.
test_no_listed_option_is_refused() {
	local command option value text base
	for command in $(subcommands | grep -vxE 'report|info|script|diff|check|klockstat'); do
		while IFS='|' read -r option value text; do
			base=(-G nosuch)
			case $command:$option in
			stuck:--pid | *:--input | *:--dump-raw-trace) base=() ;;
			serve:*) base+=(--listen 127.0.0.1:0) ;;
			esac
			[[ ! $value || ${VALUES[$option]:-} ]] || fail "no value to try for $option"
			value=${value:+${VALUES[$option]}}
			[ "$command$option" != postgres--type-filter ] || value=lwlock
			# shellcheck disable=SC2046
			outcome "$command" "${base[@]}" $(needs "$command" "$option") "$option" ${value:+"$value"} >out
			[ "$(tail -n 1 out)" = 'status 1' ] || echo "$command $option: $(cat out)" >>wrong
		done < <(listed "$command")
	done
	[ ! -e wrong ] || fail "$(cat wrong)"
}

test_listed_options_change_what_is_read() {
	local command option value text base
	unpack
	jq '.notes = ["a note"] | .rows[].wait.total_ns *= 3' "$TOP/tests/data/run-v1.json" >worse.json
	for command in contention report info script diff; do
		while IFS='|' read -r option value text; do
			# shellcheck disable=SC2207
			base=("$command" $(needs "$command" "$option"))
			[ $command = diff ] || base+=(-i perf.data)
			case $command:$option in
			contention:--all-cpus | contention:--use-bpf | contention:--duration | contention:--map-nr-entries) continue ;;
			# These runs have no stripped program: see bottlenecks.sh.
			*:--symfs) continue ;;
			diff:*) base+=("$TOP/tests/data/run-v1.json" worse.json) ;;
			contention:--entries) base+=(-t) ;;
			# Without the symbols, there is a warning.
			*:--quiet) ;;
			*) base+=("${SYMBOLS[@]}") ;;
			esac
			[[ ! $value || ${VALUES[$option]:-} ]] || fail "no value to try for $option"
			[[ ${base[*]} != *--source* ]] || continue
			[ $command != report ] || [ "$option" != --entries ] || base+=(-t)
			outcome "${base[@]}" >without
			lacks '^status' without
			outcome "${base[@]}" "$option" ${value:+"${VALUES[$option]}"} >with
			if cmp -s with without; then
				[[ $text == 'no effect'* ]] || echo "$command $option does nothing" >>wrong
			else
				[[ $text != 'no effect'* ]] || echo "$command $option does something" >>wrong
			fi
		done < <(listed $command)
	done
	[ ! -e wrong ] || fail "$(cat wrong)"
}

run_tests "$@"
