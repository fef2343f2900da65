#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Names and stacks, in programs as they are really built and run.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

SOURCE=$TOP/tests/workloads/shapes.c
LOADER=/lib64/ld-linux-x86-64.so.2
MUTEXES='[.rows[] | select(.type == "mutex" and .lock == "shape_lock")]'
FUNCTIONS='(.stack | map(sub("(\\.\\w+)*\\+0x.*"; "")) | join(" "))'

build() {
	cc -D_GNU_SOURCE -O2 -g -pthread "$SOURCE" -o "$@"
}

pthread() {
	report plain_libc perf-locks pthread --format json --output run.json "$@"
}

# whole_stacks FUNCTIONS: all three waits have a stack that begins so, and is not cut.
whole_stacks() {
	expect "$MUTEXES | count == 3 and all(($FUNCTIONS | startswith(\"$1 \")) and (.stack_cut | not))"
}

line_of() {
	grep -n "$1" "$SOURCE" | cut -d: -f1
}

has_inlined_call() {
	expect "$MUTEXES | all(.lines[0] | map(sub(\"[^ ]*/\"; \"\")) ==
		[\"acquire at shapes.c:$(line_of 'inner line')\", \"shapes.c:$(line_of 'outer line')\"])"
}

build_id() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# split_off PROGRAM DEBUG_FILE
split_off() {
	mkdir -p "$(dirname "$2")"
	objcopy --only-keep-debug "$1" "$2"
	objcopy --strip-all --add-gnu-debuglink="$2" "$1"
}

test_realigned_frame() {
	pthread -v -- shapes realigned
	whole_stacks 'take realigned waiter'
}

test_signal_frame() {
	pthread -v -- shapes signalled
	whole_stacks 'take handler'
	expect "$MUTEXES | all($FUNCTIONS | test(\" signalled waiter \"))"
}

test_large_frame() {
	pthread -v -- shapes big 20
	expect "$MUTEXES | count == 20 and any(.stack_cut | not) and
		all(if .stack_cut then $FUNCTIONS == \"take big\" else $FUNCTIONS | startswith(\"take big waiter \") end)"
	expect '.notes | any(test("cut short"))'
}

test_filter_owns_up_to_cut_stacks() {
	local said='.notes | any(test("-S left out 3 waits that it could not decide"))'
	pthread -S waiter -- shapes deep
	expect "$MUTEXES == [] and ($said)"
	pthread -S waiter --max-stack 100 -- shapes deep
	expect "($MUTEXES | count == 3) and (.notes // [] | any(test(\"decide\")) | not)"
	pthread -v -- shapes deep
	mv run.json saved.json
	json contention -i saved.json -S waiter
	expect "$said"
	json contention -i saved.json -S descend
	expect "(.rows | count == 3) and (.notes // [] | any(test(\"decide\")) | not)"
}

test_cut_kernel_stacks() {
	json contention -v --max-stack 2 -Y mutex -- known_waits pipe 2 20
	expect 'pipe | all(.stack_cut)'
	json contention -v -Y mutex -- known_waits pipe 2 20
	expect 'pipe | all(.stack_cut | not)'
}

test_same_addresses() {
	build one -no-pie -Dtake=take_one
	build two -no-pie -Dtake=take_two
	# The same arguments, so that even their stacks begin at one address.
	mkdir a b
	ln -s ../one a/run
	ln -s ../two b/run
	pthread -- setarch -R sh -c 'cd a; ./run; cd ../b; ./run'
	expect '(rows("^take_one\\+") | count == 3) and (rows("^take_two\\+") | count == 3)'
}

test_own_functions_named_like_libcs() {
	build dynamic -Dtake=pthread_mutex_guard -Drealigned=futex_wait
	pthread -v -- ./dynamic realigned
	whole_stacks 'pthread_mutex_guard futex_wait waiter'
	build static -static -Dtake=sem_refill
	pthread -v -- ./static
	whole_stacks 'sem_refill waiter'
}

test_moved_text() {
	pthread -v -- shapes moved
	whole_stacks 'take waiter'
	# Its first page is code too, so that no mapping of the file comes before.
	build joined -Wl,-z,noseparate-code
	pthread -v -- ./joined moved
	whole_stacks 'take waiter'
}

# Builds libshapes.so, and a program that runs two of its scenes. It stops the profiler before the
# second, runs its argument with the shell after that, and lets the profiler go on.
build_library() {
	build libshapes.so -shared -fPIC -Dmain=scene -Wl,--defsym=etext=_fini
	cc -x c -o driver - -L. -lshapes -Wl,-rpath,"$PWD",-z,now <<-'END'
		#include <signal.h>
		#include <stdlib.h>
		#include <unistd.h>
		int scene(int argc, char **argv);
		int main(int argc, char **argv)
		{
			scene(2, argv);
			if (argc < 3)
				return 0;
			usleep(200000);
			kill(getppid(), SIGSTOP);
			scene(2, (char *[]){ "", "realigned" });
			_exit(system(argv[2]) | kill(getppid(), SIGCONT));
		}
	END
}

test_moved_text_of_a_library() {
	build_library
	pthread -v -- ./driver moved
	whole_stacks 'take waiter'
}

test_truncated_files() {
	build_library
	split_off libshapes.so libshapes.debug
	cp libshapes.debug whole
	pthread -v --lines -- ./driver plain ': >libshapes.debug'
	expect '[.rows[] | select(.type == "mutex")] | count == 6'
	cp whole libshapes.debug
	pthread -v --lines -- ./driver plain ': >libshapes.so'
	expect '[.rows[] | select(.type == "mutex")] | count == 6'
}

test_overwritten_debug_file_gives_no_wrong_lines() {
	build_library
	split_off libshapes.so libshapes.debug
	sed '1i #line 5000' "$SOURCE" >shifted.c
	SOURCE=shifted.c build other.so -shared -fPIC -Dmain=scene -I"$TOP/tests/workloads"
	objcopy --only-keep-debug other.so
	pthread -v --lines -- ./driver plain 'cp other.so libshapes.debug'
	expect '[.rows[] | select(.type == "mutex")] | count == 6 and ([.[].lines[]?[]?] | any(test(":5\\d\\d\\d$")) | not)'
}

test_started_by_the_loader() {
	pthread -v -- $LOADER "$WORKLOADS/shapes" forks 100
	expect '.rows | count == 100 and all(.lock == "shape_lock" and (.caller | startswith("take+")))'
	lacks static err
	pthread --hold -- $LOADER "$WORKLOADS/shapes"
	expect 'rows("^take\\+") | map(.hold.count) | add == 3'
}

test_debug_file_in_a_container() {
	local id place
	mkdir -p root/old root/bin
	ldd "$WORKLOADS/shapes" | grep -o '/[^ ]*' | xargs cp --parents -t root
	id=$(build_id "$WORKLOADS/shapes")
	for place in ".build-id/${id:0:2}/${id:2}.debug" bin/shapes.debug; do
		rm -rf root/usr/lib/debug
		cp "$WORKLOADS/shapes" root/bin
		split_off root/bin/shapes "root/usr/lib/debug/$place"
		pthread -v --lines -- unshare -m sh -c 'mount --bind root root && cd root && pivot_root . old && exec /bin/shapes'
		whole_stacks 'take waiter'
		has_inlined_call
	done
}

test_a_stripped_file_has_its_path_in_the_container() {
	mkdir -p root/old root/bin
	ldd "$WORKLOADS/shapes" | grep -o '/[^ ]*' | xargs cp --parents -t root
	strip -o root/bin/contained "$WORKLOADS/shapes"
	json pthread -v -- unshare -m sh -c 'mount --bind root root && cd root && pivot_root . old && exec /bin/contained'
	expect '.stripped_files | map(select(.name == "contained").path) == ["/bin/contained"]'
}

test_lines_with_lto() {
	build lto -flto
	pthread -v --lines -- ./lto
	has_inlined_call
}

test_lines_with_split_dwarf() {
	local compiler
	for compiler in gcc clang; do
		$compiler -D_GNU_SOURCE -O2 -g -gsplit-dwarf -c "$SOURCE"
		cc -pthread shapes.o -o split
		pthread -v --lines -- ./split
		has_inlined_call
	done
	rm shapes.dwo
	pthread -v --lines -- ./split
	has 'a .dwo file of split is not' err
	expect "$MUTEXES | all(.lines[0][0] | endswith(\"shapes.c:$(line_of 'inner line')\"))"
}

test_compressed_lines() {
	objcopy --compress-debug-sections=zlib "$WORKLOADS/shapes" packed
	pthread -v --lines -- ./packed
	has_inlined_call
	objcopy --compress-debug-sections=zstd "$WORKLOADS/shapes" packed
	pthread -v --lines -- ./packed
	whole_stacks 'take waiter'
	# libelf reads them from 0.189 on.
	grep -q 'of packed are compressed with zstd' err || has_inlined_call
}

use_debuginfod() {
	unset http_proxy all_proxy ALL_PROXY
	export DEBUGINFOD_URLS=$1 DEBUGINFOD_CACHE_PATH=$PWD/cache
}

use_silent_debuginfod() {
	background silent_server >server
	await test -s server
	use_debuginfod "http://127.0.0.1:$(head -n 1 server)"
}

test_debuginfod() {
	cp "$WORKLOADS/shapes" bare
	split_off bare "served/buildid/$(build_id bare)/debuginfo"
	use_debuginfod "file://$PWD/served"
	pthread -v -- ./bare
	whole_stacks 'take waiter'
}

test_silent_debuginfod() {
	use_silent_debuginfod
	pthread -v -- shapes
	whole_stacks 'take waiter'
	has 'asking DEBUGINFOD_URLS for the debug file of libc' err
	has 'gave up on DEBUGINFOD_URLS .* the server is silent' err
	equal "$(grep -c client server)" 1
}

test_interrupted_debuginfod() {
	local profiler
	use_silent_debuginfod
	background unshare -m sh -c 'mount -t tmpfs none /usr/lib/debug; exec "$@"' sh \
		perf-locks pthread --format json --output run.json -- sleep 300 2>err
	profiler=$!
	await grep -q client server
	kill -INT $profiler
	wait $profiler
	has 'gave up on DEBUGINFOD_URLS .* interrupted' err
	expect '.rows == []'
}

run_tests "$@"
