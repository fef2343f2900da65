// SPDX-License-Identifier: GPL-2.0
// Names come from traced programs, so they reach the page only as text nodes.
"use strict";

const MAX_ROWS = 500;
const byId = id => document.getElementById(id);
const run = JSON.parse(byId("run").textContent);
const sum = (list, value) => list.reduce((total, item) => total + value(item), 0);
const most = list => list.reduce((a, b) => Math.max(a, b), 0);
const total = sum(run.rows, row => row.wait.total_ns);
const functionOf = frame => frame.replace(/\+0x[0-9a-f]+$/, "");
const plain = name => String(name).replace(/[\0-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
	c => "\\x" + c.charCodeAt(0).toString(16).padStart(2, "0"));

function add(parent, tag, text = "", className = "") {
	return parent.appendChild(Object.assign(document.createElement(tag), { textContent: plain(text), className }));
}

function time(ns) {
	const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find(([, size]) => ns >= size) || ["ns", 1];
	return `${(ns / size).toFixed(size > 1 ? 2 : 0)} ${unit}`;
}

function drawBars(parent, values, title) {
	const bars = add(parent, "div", "", "bars"), tallest = most(values);
	values.forEach((value, i) => {
		const bar = add(bars, "div");
		bar.style.height = value ? `max(1px, ${100 * value / tallest}%)` : "0";
		bar.title = title(i);
	});
}

function holderOf({ holder }) {
	if (!holder)
		return "";
	if (holder.kind !== "thread")
		return holder.kind === "unknown" ? "(unknown holder)" : "(scheduling delay)";
	return (holder.comm ?? `:${holder.tid}`) + (holder.caller ? ` in ${functionOf(holder.caller)}` : "");
}

const labels = Object.entries({
	source: row => run.sources.length > 1 ? row.source : "",
	type: row => [row.type, row.mode].filter(Boolean).join(" "),
	lock: row => row.lock ?? row.addr ?? "",
	caller: row => row.caller ?? "",
	thread: row => row.tid === undefined ? "" : `${row.comm ?? ""} (${row.tid})`,
	cgroup: row => row.cgroup ?? "",
	query: row => row.query ?? "",
	holder: holderOf,
}).filter(([, text]) => run.rows.some(text));

// The table joins the stacks of one caller; the flame graph keeps them apart.
function groupRows() {
	const groups = new Map();
	for (const row of run.rows) {
		const cells = labels.map(([, text]) => text(row)), key = JSON.stringify(cells);
		if (!groups.has(key))
			groups.set(key, { cells, first: row, count: 0, total: 0, max: 0, held: 0, powers: Array(64).fill(0) });
		const group = groups.get(key);
		group.count += row.wait.count;
		group.total += row.wait.total_ns;
		group.max = Math.max(group.max, row.wait.max_ns);
		group.held += row.hold?.total_ns ?? 0;
		for (const [low, count] of row.wait.histogram)
			group.powers[Math.floor(Math.log2(low || 1))] += count;
	}
	return [...groups.values()].sort((a, b) => b.total - a.total);
}

const groups = groupRows();
const used = [...Array(64).keys()].filter(power => groups.some(group => group.powers[power]));
const range = power => `${time(2 ** power)} to ${time(2 ** (power + 1))}`;
const columns = [
	{ name: "waits", value: group => group.count, show: String },
	{ name: "total wait", value: group => group.total, show: time },
	{ name: "max wait", value: group => group.max, show: time },
	{ name: "avg wait", value: group => group.total / (group.count || 1), show: time },
	...run.grouped_by.includes("hold") ? [{ name: "total hold", value: group => group.held, show: time }] : [],
	...labels.map(([name], i) => ({ name, value: group => group.cells[i] })),
];

function toggleDetail(line, group) {
	if (line.nextSibling?.className === "detail")
		return line.nextSibling.remove();
	const detail = add(byId("rows"), "tr", "", "detail"), cell = add(detail, "td"), tallest = most(group.powers);
	cell.colSpan = columns.length + 1;
	add(cell, "pre", used.filter(power => group.powers[power]).map(power => range(power).padStart(24) +
		String(group.powers[power]).padStart(10) + " " + "█".repeat(Math.ceil(40 * group.powers[power] / tallest))).join("\n"));
	add(cell, "pre", (group.first.stack ?? []).join("\n"));
	line.after(detail);
}

function sortBy(column) {
	const descending = column.heading.ariaSort ? column.heading.ariaSort === "ascending" : Boolean(column.show);
	columns.forEach(other => other.heading.removeAttribute("aria-sort"));
	column.heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
	groups.sort((a, b) => (descending ? -1 : 1) * ((column.value(a) > column.value(b)) - (column.value(a) < column.value(b))));
	byId("rows").replaceChildren();
	for (const group of groups.slice(0, MAX_ROWS)) {
		const line = add(byId("rows"), "tr", "", "row");
		for (const { value, show } of columns)
			add(line, "td", show ? show(value(group)) : value(group), show ? "number" : "");
		drawBars(add(line, "td"), group.powers.slice(used[0], used.at(-1) + 1),
			 i => `${range(used[0] + i)}: ${group.powers[used[0] + i]}`);
		line.onclick = () => toggleDetail(line, group);
	}
}

function flameTree(pathOf) {
	const root = { name: "all", value: total, children: new Map() };
	for (const row of run.rows) {
		let node = root;
		for (const name of pathOf(row).filter(Boolean)) {
			if (!node.children.has(name))
				node.children.set(name, { name, value: 0, children: new Map(), parent: node });
			node = node.children.get(name);
			node.value += row.wait.total_ns;
		}
	}
	return root;
}

const outermostFirst = of => (of?.stack ?? (of?.caller ? [of.caller] : [])).map(functionOf).reverse();
const paths = {
	waiters: row => [row.comm, ...outermostFirst(row), `[${row.lock ?? row.type ?? row.source}]`],
	holders: row => [row.holder?.comm ?? holderOf(row), ...outermostFirst(row.holder), `[${row.lock ?? row.type ?? row.source}]`],
};

function zoom(focus) {
	let deepest = 0;
	const box = (node, left, width, depth) => {
		const frame = add(byId("flame"), "div", node.name, "frame");
		const hue = [...node.name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 45, 0);
		frame.style.cssText = `left:${left}%;width:${width}%;top:${20 * depth}px;background:hsl(${hue + 8} 85% 68%)`;
		frame.title = plain(`${node.name}: ${time(node.value)}, ${(100 * node.value / (total || 1)).toFixed(1)}%`);
		frame.onclick = () => zoom(node);
		deepest = Math.max(deepest, depth);
	};
	const draw = (node, left, depth) => {
		box(node, left, node === focus ? 100 : 100 * node.value / focus.value, depth);
		for (const child of [...node.children.values()].sort((a, b) => b.value - a.value)) {
			if (child.value > focus.value / 500)
				draw(child, left, depth + 1);
			left += 100 * child.value / focus.value;
		}
	};
	const above = [];
	for (let node = focus.parent; node; node = node.parent)
		above.unshift(node);
	byId("flame").replaceChildren();
	above.forEach((node, depth) => box(node, 0, 100, depth));
	draw(focus, 0, above.length);
	byId("flame").style.height = `${20 * (deepest + 1)}px`;
}

function showFlame(side) {
	Object.keys(paths).forEach(id => byId(id).setAttribute("aria-pressed", id === side));
	zoom(flameTree(paths[side]));
}

function finding() {
	if (!total)
		return "No thread waited for a lock.";
	if (run.findings?.length)
		return `${Math.round(100 * run.findings[0].share)}% of the waiting: ${run.findings[0].summary}.`;
	const { first, total: time_ns, count } = groups[0];
	return `${Math.round(100 * time_ns / total)}% of the waiting (${time(time_ns)} in ${count} wait${count === 1 ? "" : "s"}) ` +
		`was for ${first.lock ?? `a ${first.source} ${first.type ?? "lock"}`}` +
		(first.caller ? ` in ${functionOf(first.caller)}` : "") + (first.comm ? ` by ${first.comm}` : "") +
		(first.holder?.kind === "thread" ? `, held by ${holderOf(first)}.` : ".");
}

byId("finding").textContent = plain(finding());
byId("about").textContent = `${time(total)} of waiting for ${run.sources.join(" and ")} locks, summed over threads, ` +
	`in a trace of ${time(run.duration_ns)}.`;
for (const remark of byId("remarks-text").textContent.split("\n").filter(Boolean)) {
	add(byId("remarks"), "li", remark);
	byId("remarks").hidden = false;
}
if (run.findings)
	Object.assign(byId("answer"), { textContent: byId("answer-text").textContent.replaceAll("\\x3c", "<"), hidden: false });
if (run.timeline) {
	byId("timeline").hidden = false;
	drawBars(byId("timeline"), run.timeline.map(part => part.total_ns / (part.duration_ns || 1)),
		 i => `interval ${i + 1}: ${time(run.timeline[i].total_ns)} in ${run.timeline[i].count} waits`);
}
for (const column of columns) {
	column.heading = add(byId("head"), "th", column.name, column.show ? "number" : "");
	column.heading.onclick = () => sortBy(column);
}
add(byId("head"), "th", used.length ? `${time(2 ** used[0])} … ${time(2 ** (used.at(-1) + 1))}` : "");
if (groups.length > MAX_ROWS)
	byId("more").textContent = `The first ${MAX_ROWS} of ${groups.length} rows.`;
Object.keys(paths).forEach(side => byId(side).onclick = () => showFlame(side));
if (!run.grouped_by.includes("holder"))
	Object.assign(byId("holders"), { disabled: true, title: "Trace with -o to see the holders." });
sortBy(columns[1]);
showFlame("waiters");
