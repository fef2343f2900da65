#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The HTML page and the trace, in Chromium.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/sample.sh
. "$TOP/tests/shell/lib/sample.sh"

# browse URL STEP...: leaves the list of results in run.json.
browse() {
	timeout 200 "$TOP/tests/shell/lib/browse" "$@" >run.json
}

test_tables_and_flames() {
	perf-locks contention -o -I 0.2 --format html -- sh -c 'known_waits pipe 5 100; known_waits rwsem 9 10' >page.html 2>err
	browse "file://$PWD/page.html" 'js:
		const result = { headline: texts("h1")[0], first: texts("tr.row")[0], bars: all("#bars rect").length, axes: texts("#bars text") };
		all("th").find(heading => heading.textContent == "waits").click();
		result.counts = all("tr.row").map(row => +row.children[3].textContent);
		all(".frame").find(frame => frame.textContent == "vfs_read").click();
		result.zoomed = texts(".frame");
		document.getElementById("holders").click();
		result.holders = texts(".frame");
		all("tr.row")[0].focus();
		return result' key:Enter 'js:return texts(".detail")[0]'
	expect '(.[1] | test("█")) and (.[0] | (.headline | test("pipe_read, .*held by holder")) and (.first | test("pipe_read")) and .bars >= 3 and
		any(.axes[]; test("^[1-9][0-9.]* m?s$")) and .counts == (.counts | sort | reverse) and .counts[0] >= 9 and
		(.zoomed | any(test("pipe_read")) and all(. != "chmod_common")) and (.holders | any(test("splice_file_to_pipe"))))'
	hostile_run
	perf-locks contention -i hostile.json --format html >page.html
	browse "file://$PWD/page.html" 'js:return { images: all("img").length, cells: texts("td") }'
	expect '.[0] | .images == 0 and any(.cells[]; startswith("</script><img src=x"))'
}

test_the_headline_is_of_all_rows() {
	jq '.rows[0] as $row | .rows = [$row] + [range(3) as $i | $row | .lock = "shared_lock" | .tid = $i |
		.caller = "caller_\($i)" | .stack[0] = .caller | .wait.total_ns = (.wait.total_ns * 0.6 | floor)]' "$SAMPLE" >spread.json
	perf-locks contention -i spread.json --format html >page.html
	browse "file://$PWD/page.html" 'js:return texts("h1")[0]'
	expect '.[0] == "64% of the waiting was for shared_lock"'
}

test_the_page_of_a_stall() {
	local axis='js:return texts("#lanes .axis")' look='js:return [document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]'
	WORKER='<img src=x>&lt;' perf-locks why --format html --output page.html -- stalls 5 50 pipe:300 >actors 2>err
	browse "file://$PWD/page.html" \
		'js:return { headline: texts("h1")[0], chain: texts(".bottleneck[open] .chain > *"), lanes: texts("#lanes .lane title"),
			arrows: all(".hand-over").length, images: all("img").length }' \
		"$axis" 'js:document.getElementById("lanes").focus()' key:+ key:+ key:+ "$axis" key:ArrowLeft "$axis" key:0 "$axis" \
		key:n key:n 'js:return texts("#slice")[0]' scheme:light "$look" size:390x800 scheme:dark "$look"
	expect '.[0] | (.headline | test("cart_lock, held across read")) and .images == 0 and .arrows > 0 and
		(.chain | (.[0] | startswith("<img src=x>&lt; ×5")) and (.[1] | test("cart_lock")) and (.[2] | test("keeper.*ask_archiver.*archiver"))) and
		(.lanes | (.[0] | startswith("keeper")) and (map(select(startswith("<img src=x>&lt;["))) | length == 5))'
	expect '(.[1] | length > 3 and any(test("^0 m?s$"))) and .[3] != .[1] and .[4] != .[3] and .[5] == .[1] and (.[6] | startswith("keeper[")) and
		.[7] == [1280, "rgb(255, 255, 255)"] and .[8][0] == 390 and .[8][1] != .[7][1]'
}

pgbench_page() {
	perf-locks why -i "$TOP/tests/data/pgbench.events" --format html --output page.html 2>err
	[ "$(stat -c %s page.html)" -lt 2000000 ]
}

PRESS='const press = text => all("button").find(button => button.textContent == text).click();'

test_totals_and_search() {
	pgbench_page
	browse "file://$PWD/page.html" "js:$PRESS"'
		const firstOf = by => (press(by), [...all("tr.row")[0].children].map(cell => cell.textContent));
		const result = { headline: texts("h1")[0], advice: all(".bottleneck").slice(0, 2).map(card => card.querySelector(".advice")?.textContent),
			lock: firstOf("By lock"), table: firstOf("By table"), statement: firstOf("By statement") };
		press("All rows");
		result.before = all("tr.row").length;
		document.getElementById("find").focus();
		return result' key:W key:A key:L 'js:return { rows: all("tr.row").length, found: texts(".frame.found"), said: texts("#frame")[0] }'
	expect '(.[0] | (.headline | test("rows of pgbench_branches")) and all(.advice[]; length > 0) and .lock[0] == "rows of pgbench_branches" and
		.table[0] == "pgbench_branches" and (.statement[0] | startswith("UPDATE pgbench_branches"))) and
		.[1].rows < .[0].before and (.[1] | .rows > 0 and all(.found[]; test("wal"; "i")) and (.said | test("WAL.* is in")))'
}

test_a_view_has_an_address() {
	local view='js:return [texts(".frame"), texts("#lanes .axis"), texts("#stall-title"), texts("tr.row")[0]]'
	pgbench_page
	browse "file://$PWD/page.html" "$view" "js:$PRESS"'
		const second = all(".bottleneck")[1];
		second.open = true;
		second.querySelectorAll("button").forEach(button => button.textContent == "Copy" || button.click());
		all(".frame")[3].click();
		press("Zoom in");
		press("By table");
		return location.hash' "$view" reload: "$view"
	expect '(.[1] | test("of=2") and test("stall=2") and test("zoom=") and test("by=table")) and .[3] == .[2] and
		all(range(4) as $i | .[0][$i] != .[2][$i]; .)'
}

test_keyboard_and_touch() {
	local axis='js:return texts("#lanes .axis")'
	pgbench_page
	browse "file://$PWD/page.html" 'js:all(".frame")[0].focus(); return [texts("#frame")[0],
		all("#flame *, #rows *").filter(element => element.tabIndex >= 0).length]' key:ArrowDown 'js:return texts("#frame")[0]' 		'js:document.getElementById("lanes").scrollIntoView()' "$axis" touch:100:500,600:450,650:400,800 "$axis" size:390x800 		'js:return [document.documentElement.scrollWidth, all("tr.row")[0].children[1].getBoundingClientRect().right]'
	expect '(.[0][0] | test("^all: .*100.0%")) and .[0][1] == 2 and (.[1] | test("%$")) and .[1] != .[0][0] and .[4] != .[3] and
		.[5][0] == 390 and .[5][1] <= 390'
}

test_a_quiet_run_has_nothing_red() {
	perf-locks why --format html --output page.html -- sleepers busy 300 2>err
	browse "file://$PWD/page.html" 'js:const style = getComputedStyle(document.body);
		return [texts("h1")[0], style.getPropertyValue("--accent") == style.getPropertyValue("--soft"), texts(".share").filter(text => text.endsWith("%"))]'
	expect '.[0] == ["Locks are not the problem", true, []]'
}

test_the_trace_loads_in_chromium() {
	json why -- stalls 3 50 pipe:200
	perf-locks why -i run.json --format trace --output trace.json
	# shellcheck disable=SC2016
	expect '.traceEvents | map(select(.ph == "X")) as $slices | all($slices | group_by(.tid)[] | sort_by(.ts, -.dur) | . as $all |
		range(1; length) as $i | $all[$i - 1:$i + 1]; (.[0].ts + .[0].dur) as $until | .[1].ts >= $until - 0.002 or .[1].ts + .[1].dur <= $until + 0.002)' trace.json
	browse 'devtools://devtools/bundled/devtools_app.html?panel=timeline' read:trace.json 'js:
		const until = async get => { for (;; await new Promise(done => setTimeout(done, 100))) try { if (get()) return get() } catch {} };
		const { TimelinePanel } = await import("./panels/timeline/timeline.js");
		const panel = await until(() => TimelinePanel.TimelinePanel.instance());
		await panel.loadFromFile(new File([contents], "trace.json", { type: "application/json" }));
		const parsed = await until(() => panel.getParsedTraceForLayoutTests()), { Renderer, Flows } = parsed.data ?? parsed;
		return { arrows: Flows.flows.length, tracks: [...Renderer.processes.values()].flatMap(process => [...process.threads.values()])
			.map(({ name, entries }) => [name, ...entries.filter(slice => slice.dur > 1.5e5).map(slice => slice.name)]) }'
	expect '.[0] | .arrows >= 3 and any(.tracks[]; . == ["keeper", "waiting for a pipe in ask_archiver"]) and
		(.tracks | map(select(.[:2] == ["worker", "waits for cart_lock"])) | length == 3)'
}

test_a_timeline_keeps_the_longest() {
	report perf-locks why --format json --output run.json -- sh -c 'threads mutex 1100 0; stalls 2 20 sleep:200'
	expect '(.slices | length <= 3072 and any(.kind == "wait" and .link.lock == "cart_lock" and .duration_ns > 1.5e8)) and .slices_cut_ns.wait > 0'
	perf-locks why -i run.json --format trace >trace.json
	expect '.otherData.note | test("may lack")' trace.json
}

test_a_trace_needs_a_timeline() {
	refuses 129 "use 'perf locks why'" perf-locks contention -a --format trace
	refuses 1 'without a timeline' perf-locks why -i "$TOP/tests/data/findings.json" --format trace
}

run_tests "$@"
