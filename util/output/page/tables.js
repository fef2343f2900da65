// SPDX-License-Identifier: GPL-2.0
// The table of waits.

const MAX_ROWS = 500;

function drawBars(parent, values, title) {
	const bars = add(parent, "div", "", "bars"), tallest = most(values);
	values.forEach((value, i) => {
		const bar = add(bars, "div");
		bar.style.height = value ? `max(1px, ${100 * value / tallest}%)` : "0";
		bar.title = title(i);
	});
}

const labels = Object.entries({
	source: row => run.sources.length > 1 ? row.source : "",
	type: row => [row.type, row.mode].filter(Boolean).join(" "),
	lock: row => [row.lock ?? row.addr, row.object].filter(Boolean).join(" "),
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
		for (const { name, value, show } of columns)
			add(line, "td", show ? show(value(group)) : value(group), show ? "number" : name);
		drawBars(add(line, "td"), group.powers.slice(used[0], used.at(-1) + 1),
			 i => `${range(used[0] + i)}: ${group.powers[used[0] + i]}`);
		line.tabIndex = 0;
		line.onclick = () => toggleDetail(line, group);
		line.onkeydown = event => event.key === "Enter" && line.click();
	}
}

for (const column of columns) {
	column.heading = add(byId("head"), "th", "", column.show ? "number" : "");
	add(column.heading, "button", column.name);
	column.heading.onclick = () => sortBy(column);
}
add(byId("head"), "th", used.length ? `${time(2 ** used[0])} … ${time(2 ** (used.at(-1) + 1))}` : "");
if (groups.length > MAX_ROWS)
	byId("more").textContent = `The first ${MAX_ROWS} of ${groups.length} rows.`;
sortBy(columns[1]);
