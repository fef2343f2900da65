#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Reading perf.data. Each recording in tests/data holds five waits of 100 ms in pipe_read.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

KALLSYMS=$TOP/tests/data/kallsyms
FIVE='pipe | length == 1 and count == 5 and total > 5e8 and total < 7e8'

unpack() {
	local name
	for name; do xzcat "$TOP/tests/data/$name.data.xz" >"$name.data"; done
}

read_json() {
	json contention --kallsyms "$KALLSYMS" -i "$@"
}

# edit PERL: rewrites each record of the pipe-mode file on standard input, from $type and $body.
edit() {
	perl -e 'local $/; $_ = <STDIN>; print substr($_, 0, 16, "");
		sub record { pack("LSS", $_[0], $_[1], 8 + length $_[2]) . $_[2] }
		while (length) {
			my ($type, $misc, $size) = unpack "LSS";
			my $body = substr(substr($_, 0, $size, ""), 8);
			my $after = $type == 66 ? substr($_, 0, unpack("L", $body), "") : "";
			eval $ARGV[0];
			print record($type, $misc, $body), $after;
		}' "$1"
}

test_every_form_gives_the_waits() {
	local name
	for name in plain zstd zstd-pipe pipe buildid-mmap mixed; do
		unpack $name
		read_json $name.data -v
		expect "($FIVE) and .lost.events == 0 and .notes == null and (pipe[0].stack[1] | test(\"^vfs_read\"))"
		xzcat "$TOP/tests/data/$name.data.xz" | perf-locks contention -i - -v --kallsyms "$KALLSYMS" --format json | cmp - run.json
	done
}

test_another_architecture() {
	unpack arm64
	KALLSYMS=$KALLSYMS-arm64 read_json arm64.data -v
	expect 'pipe | count == 5 and (total | at_least(500)) and (.[0].stack[1] | test("^vfs_read"))'
}

test_other_attr_sizes_and_unknown_records() {
	local change
	unpack pipe
	read_json pipe.data -t -l -v
	mv run.json expected.json
	for change in \
		'if ($type == 64) { my $n = unpack "x4L", $body; substr($body, 72, $n - 72, ""); substr($body, 4, 4, pack "L", 72) }' \
		'if ($type == 64) { my $n = unpack "x4L", $body; substr($body, $n, 0, "\1" x 64); substr($body, 4, 4, pack "L", $n + 64) }' \
		'print record(60, 0, "x" x 16), record(199, 0, ""), record(80, 0, pack("Q", 222) . "y" x 40)'; do
		edit "$change" <pipe.data >edited.data
		exits 1 cmp -s pipe.data edited.data
		read_json edited.data -t -l -v
		cmp expected.json run.json
	done
}

# Since perf 6.16, a compressed record gives its data's size, and is padded.
test_second_kind_of_compressed_record() {
	unpack zstd-pipe
	edit 'if ($type == 81) { $type = 83; $body = pack("Q", length $body) . $body . "\0" x (-length($body) % 8) }' \
		<zstd-pipe.data >edited.data
	exits 1 cmp -s zstd-pipe.data edited.data
	read_json edited.data
	expect "($FIVE) and .notes == null"
}

test_cut_short() {
	local size name
	unpack plain pipe
	size=$(perl -e 'read STDIN, $_, 56; my ($at, $size) = unpack "x40QQ"; print $at + $size - 100' <plain.data)
	head -c "$size" plain.data >cut.data
	read_json cut.data
	expect 'pipe | count >= 4'
	has 'cut short: [1-3][0-9]{2} bytes of its events are missing' err
	head -c -12 pipe.data >cut.data
	read_json cut.data
	expect 'pipe | count >= 4'
	has 'cut short: it ends after [0-9]+ bytes' err
	head -c 50 plain.data >cut.data
	refuses 1 'damaged or cut short' perf-locks contention -i cut.data
}

# A recorder that is killed has mostly written whole records.
test_pipe_cut_between_records() {
	local name kind
	unpack pipe zstd-pipe
	for name in pipe:9 zstd-pipe:81; do
		kind=${name#*:} name=${name%:*}
		edit 'print($held), $held = "", $cut = 0 if $type == '"$kind"'; $cut = 1 if $type == 68;
			$held .= record($type, $misc, $body), next if $cut' <"$name.data" >cut.data
		read_json - <cut.data
		expect "($FIVE) and (.notes | any(test(\"cut short: it ends after $(wc -c <cut.data) bytes\")))"
		has 'cut short' err
		edit 'exit if $type == 82' <"$name.data" >cut.data
		read_json cut.data
		expect '.rows == [] and (.notes | any(test("cut short")))'
	done
}

test_a_recording_is_never_replaced() {
	local name
	unpack plain
	cp plain.data original
	ln -s plain.data symbolic
	ln plain.data hard
	# shellcheck disable=SC2094
	for name in plain.data ./plain.data symbolic hard /dev/stdin; do
		refuses 1 'would replace' perf-locks contention -i plain.data --format json --output $name <plain.data
	done
	refuses 1 'would replace' perf-locks contention -i - --format json --output plain.data < <(cat plain.data)
	refuses 1 'would replace' perf-locks report -i - --output plain.data < <(cat plain.data)
	cmp plain.data original
}

# Lines of: microseconds, thread, event, lock's number, lock's name, flags.
lockdep_story() {
	"$TOP/tests/shell/lib/lockdep-recording" <<-'EOF'
		5 12 release 1 &journal->lock
		10 11 acquire 1 &journal->lock
		11 11 acquired 1 &journal->lock
		20 12 acquire 1 &journal->lock
		21 12 contended 1 &journal->lock
		30 13 acquire 1 &journal->lock
		31 13 contended 1 &journal->lock
		111 11 release 1 &journal->lock
		121 12 acquired 1 &journal->lock
		321 12 release 1 &journal->lock
		331 13 acquired 1 &journal->lock
		341 13 release 1 &journal->lock
		350 11 acquire 1 &journal->lock 1
		360 11 release 1 &journal->lock
		400 11 acquire 2 rcu_read_lock 2
		401 11 acquire 2 rcu_read_lock 2
		402 11 release 2 rcu_read_lock
		410 11 release 2 rcu_read_lock
		420 11 acquire 3 annotation
		421 11 release 3 annotation
		500 11 acquire 4 &mm->mmap_lock 2
		501 11 contended 4 &mm->mmap_lock
		502 12 acquire 4 &mm->mmap_lock
		503 12 contended 4 &mm->mmap_lock
		523 12 release 4 &mm->mmap_lock
		551 11 acquired 4 &mm->mmap_lock
		560 13 acquire 4 &mm->mmap_lock
		561 13 contended 4 &mm->mmap_lock
		600 12 acquire 5 &journal->lock 1
		601 12 release 5 &journal->lock
	EOF
}

test_lock_stat_kernel() {
	local figures='[.rows[] | [.lock, .hold.count, .hold.total_ns, .wait.count, .wait.total_ns, .wait.failed, .wait.unfinished]]'
	lockdep_story >perf.data
	json contention -l -i perf.data
	expect "$figures"' == [["&journal->lock", 4, 320000, 2, 400000, 0, 0], ["&mm->mmap_lock", 1, 50000, 3, 110000, 1, 1],
		["rcu_read_lock", 2, 11000, 0, 0, 0, 0], ["&journal->lock", 1, 1000, 0, 0, 0, 0]] and
		.unmatched_releases == 1 and .notes == null'
	lacks warning err
	json contention -t --hold -L '&journal->lock' -i perf.data
	expect '[.rows[] | [.comm, .hold.count, .wait.total_ns]] == [["task13", 1, 300000], ["task12", 2, 100000], ["task11", 2, 0]]'
	perf-locks report -c -F contended,wait_total,wait_max,wait_min -k wait_total 2>err
	has '^ +&journal->lock +2 +400.00 us +300.00 us +100.00 us $' err
	perf-locks report -q -E 2 2>err
	equal "$(grep -E '^ ' err | awk '{ print $1, $2, $3 }')" $'&journal->lock 4 2\nrcu_read_lock 2 0'
	perf-locks script >out 2>err
	has ' 1.000500: lock:lock_acquire: 0xffff888000000100 read &mm->mmap_lock$' out
	perf-locks info -m 2>err
	has '^ 0xffff888000000080: rcu_read_lock$' err
	head -c -8 perf.data >cut.data
	json contention -l -i cut.data
	expect '.lost.events == 1 and .lost.causes.holds == 1 and all(.rows[]; .wait.unfinished == 0)'
	unpack plain
	refuses 1 '--hold needs a live trace' perf-locks contention --hold -i plain.data
}

test_lost_records() {
	local lost
	unpack lost
	lost=$(perf script -i lost.data --show-lost-events 2>/dev/null | awk '/PERF_RECORD_LOST / { n += $NF } END { print n }')
	read_json lost.data
	has 'the recorder lost [0-9]+ records' err
	[ "$(grep -oP 'recorder lost \K\d+' err)" -ge "$lost" ]
	expect ".lost.events > $lost / 4 and (.rows | count > 10 and all(.wait.unfinished == 0))"
}

test_other_files_are_described() {
	unpack other
	refuses 1 'no lock events: it holds page-faults' perf-locks contention -i other.data
	refuses 1 'not a perf.data.*: it is text' perf-locks report -i /etc/passwd
	refuses 1 'compressed with xz' perf-locks info -i "$TOP/tests/data/plain.data.xz"
	refuses 1 'it is empty' perf-locks script -i /dev/null
	refuses 1 "not a perf.data; 'perf locks why -i' reads it" perf-locks script -i "$TOP/tests/data/run-v1.json"
	refuses 1 'there is no perf.data here' perf-locks contention
}

test_never_the_running_kernels_names() {
	unpack plain
	json contention -i plain.data
	expect '(.rows[0] | .wait.count == 5) and all(.rows[]; .caller | test("^0xffff"))'
	equal "$(grep -c warning err)" 1
	refuses 1 'not the symbols of the recorded kernel' perf-locks contention -i plain.data --kallsyms /proc/kallsyms
}

# The cache may be from another boot of the same build, where the kernel lay elsewhere.
test_build_id_cache() {
	local dir name
	unpack plain buildid-mmap
	dir="cache/[kernel.kallsyms]/$(perf buildid-list -i plain.data | awk '/kernel.kallsyms/ { print $1 }')"
	mkdir -p "$dir"
	perl -pe 's/^ffffffff(\w{8})/sprintf "ffffffff%08x", hex($1) - 0x200000/e' "$KALLSYMS" >"$dir/kallsyms"
	for name in plain buildid-mmap; do
		PERF_BUILDID_DIR=cache json contention -i $name.data
		expect "$FIVE"
	done
}

test_views_and_filters() {
	unpack mixed plain
	read_json mixed.data -t -g -l --caller -G box -Y mutex -S vfs_read
	expect '.rows | length == 5 and all(.comm == "waiter" and .cgroup == "/box" and .wait.p50_ns > 1e8)'
	read_json mixed.data --tid "$(jq '.rows[0].tid' run.json)"
	expect 'pipe | count == 1'
	read_json mixed.data -G elsewhere
	expect '.rows == []'
	read_json mixed.data -I 0.2
	expect 'length >= 3 and (map(pipe | count) | add == 5)'
	refuses 1 'has no cgroups' perf-locks contention -g -i plain.data
}

test_report_info_script() {
	local file=(--kallsyms "$KALLSYMS" -i plain.data)
	unpack plain
	perf-locks report "${file[@]}" -k wait_total -E 1 2>err
	equal "$(head -n 1 err)" '                Name   acquired  contended     avg wait   total wait     max wait     min wait '
	has '^    ff[0-9a-f]{14}          5          5    1[0-9.]{5} ms' err
	perf-locks "${file[@]}" rep -t -q -F contended -k wait_max -E 5 2>err
	equal "$(grep -cE '^ {14}waiter +[0-9]+    1[0-9.]{5} ms $' err)" 5
	perf-locks report "${file[@]}" -c 2>err
	equal "$(grep -c Unknown err)" 1
	perf-locks info "${file[@]}" 2>err
	equal "$(grep -cE '^ +[0-9]+: waiter$' err)" 5
	has '^Address of instance' err
	perf-locks info -t "${file[@]}" 2>err
	lacks Address err
	perf-locks contention -D "${file[@]}" >out 2>err
	has PERF_RECORD_SAMPLE out

	perf-locks script "${file[@]}" | grep lock: | tr -s ' ' >ours
	perf script -i plain.data 2>/dev/null | grep lock: | tr -s ' ' | diff - ours
}

test_needs_neither_root_nor_perf() {
	unpack zstd
	cp "$TOP/perf-locks" "$KALLSYMS" .
	setpriv --reuid 65534 env PATH=/nonexistent ./perf-locks contention -i zstd.data --kallsyms kallsyms --format json >run.json
	expect "$FIVE"
}

test_live_and_recorded_agree() {
	local workload='known_waits pipe 5 100; known_waits rwsem 3 50; known_waits signal 2 50'
	with_tracefs perf-locks record -N -o perf.data -- \
		perf-locks contention -v --max-stack 4 --format json --output live.json -- sh -c "$workload" 2>err
	json contention -v --max-stack 4
	cat live.json run.json >both.json
	expect 'map(rows("pipe_read|chmod_common|n_tty_read") | map(select(.type != "spinlock") |
		[.type, .stack, .wait.count, .wait.failed]) | sort) | .[0] == .[1] and (.[0] | map(.[2]) | add == 10)' both.json
}

test_record_to_a_pipe_and_its_errors() {
	with_tracefs perf-locks record -o - -- known_waits pipe 5 100 2>/dev/null | json contention -i -
	expect 'pipe | known(5; 100)'
	exits 5 with_tracefs perf-locks record -N -- sh -c 'exit 5'
	refuses 1 'tracefs is not mounted' unshare -m sh -c 'umount -al -t tracefs,debugfs; exec perf-locks record true'
	exits 1 with_tracefs env PATH="$TOP" perf-locks record true 2>err
	has 'no perf on the PATH' err
}

test_shim() {
	mkdir copy
	cp "$TOP/shim/perf" copy/
	PATH=$TOP/shim:$PWD/copy:$PATH
	perf lock contention --format json -- known_waits pipe 2 100 >run.json
	expect 'pipe | known(2; 100)'
	perf --version >out
	has '^perf version' out
}

run_tests "$@"
