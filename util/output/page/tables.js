// SPDX-License-Identifier: GPL-2.0
// The table of waits, and its totals.

const ROWS_AT_ONCE = 200;

function drawBars(parent, values, title) {
	const bars = add(parent, "div", "", "bars"), tallest = most(values);
	values.forEach((value, i) => {
		const bar = add(bars, "div");
		bar.style.height = value ? `max(1px, ${100 * value / tallest}%)` : "0";
		bar.title = title(i);
	});
}

const isUsed = ([, text]) => run.rows.some(text);
const labels = Object.entries({
	caller: row => row.caller ?? "",
	source: row => run.sources.length > 1 ? row.source : "",
	type: row => [row.type, row.mode].filter(Boolean).join(" "),
	lock: row => [row.lock ?? row.addr, row.object].filter(Boolean).join(" "),
	thread: row => row.tid === undefined ? "" : `${row.comm ?? ""} (${row.tid})`,
	cgroup: row => row.cgroup ?? "",
	query: row => row.query ?? "",
	holder: holderOf,
}).filter(isUsed);

// The words have a name for each row and finding: its lock's family, its table and its statement.
const totalled = run.findings?.length ?
	run.findings.map((finding, i) => ({ ...finding.waiters, ...words.totals[i],
		wait: { count: finding.count ?? 0, total_ns: finding.wait_ns, max_ns: finding.max_ns, histogram: [] } })) :
	run.rows.map((row, i) => ({ ...row, ...words.totals[i] }));
const totals = ["lock", "table", "statement"].filter(name => totalled.some(item => item[`by_${name}`]));

// The table joins the stacks of one caller; the flame graph keeps them apart.
function groupRows(rows, names) {
	return groupBy(rows, row => JSON.stringify(names.map(([, text]) => text(row)))).map(members => {
		const powers = Array(64).fill(0);
		for (const [low, count] of members.flatMap(row => row.wait.histogram))
			powers[Math.floor(Math.log2(low || 1))] += count;
		return { members, powers, cells: names.map(([, text]) => text(members[0])), count: sum(members, row => row.wait.count),
			 total: sum(members, row => row.wait.total_ns), max: most(members.map(row => row.wait.max_ns)),
			 held: sum(members, row => row.hold?.total_ns ?? 0) };
	});
}

const allGroups = groupRows(run.rows, labels);
const used = [...Array(64).keys()].filter(power => allGroups.some(group => group.powers[power]));
const range = power => `${time(2 ** power)} to ${time(2 ** (power + 1))}`;

// A wait has a part in several findings, so their counts do not add up.
function columnsOf(names, isOfRows, whole) {
	const [first, ...rest] = names.map(([name], i) => ({ name, value: group => group.cells[i] }));
	return [
		first,
		{ name: "total wait", value: group => group.total, show: time },
		{ name: "share", value: group => group.total / (whole || 1), show: percent },
		isOfRows && { name: "waits", value: group => group.count, show: String },
		isOfRows && { name: "max wait", value: group => group.max, show: time },
		isOfRows && { name: "avg wait", value: group => group.total / (group.count || 1), show: time },
		isOfRows && run.grouped_by.includes("hold") && { name: "total hold", value: group => group.held, show: time },
		...rest,
	].filter(Boolean);
}

function toggleDetail(line, group) {
	if (line.nextSibling?.className === "detail")
		return line.nextSibling.remove();
	const detail = add(byId("rows"), "tr", "", "detail"), cell = add(detail, "td"), tallest = most(group.powers);
	const stacks = groupBy(group.members.filter(row => row.stack), row => row.stack.join("\n"));
	const timeOf = rows => sum(rows, row => row.wait.total_ns);
	cell.colSpan = line.children.length;
	add(cell, "pre", used.filter(power => group.powers[power]).map(power => range(power).padStart(24) +
		String(group.powers[power]).padStart(10) + " " + "█".repeat(Math.ceil(40 * group.powers[power] / tallest))).join("\n"));
	if (stacks.length) {
		const heaviest = largest(stacks, timeOf);
		if (stacks.length > 1)
			add(cell, "p", `The largest of ${stacks.length} stacks, with ${percent(timeOf(heaviest) / (group.total || 1))} of this row:`, "hint");
		add(cell, "pre", heaviest[0].stack.join("\n"));
	}
	line.after(detail);
}

function addRows(groups, columns, hasBars) {
	const shown = byId("rows").querySelectorAll(".row").length, left = groups.length - shown - ROWS_AT_ONCE;
	groups.slice(shown, shown + ROWS_AT_ONCE).forEach((group, i) => {
		const line = add(byId("rows"), "tr", "", "row");
		for (const { name, value, show } of columns)
			addName(line, "td", show ? show(value(group)) : value(group), show ? "number" : name);
		if (hasBars)
			drawBars(add(line, "td"), group.powers.slice(used[0], used.at(-1) + 1),
				 i => `${range(used[0] + i)}: ${group.powers[used[0] + i]}`);
		line.tabIndex = shown + i ? -1 : 0;
		line.onclick = () => toggleDetail(line, group);
		line.onkeydown = event => event.key === "Enter" && line.click();
	});
	Object.assign(byId("more"), { hidden: left <= 0, textContent: `Show more: ${plural(left, "row")} left`,
		onclick: () => addRows(groups, columns, hasBars) });
}

function showTable() {
	const by = totals.find(name => name === address.get("by"));
	const names = by ? [[by, item => item[`by_${by}`] ?? `(no ${by})`]] : labels;
	const every = by ? groupRows(totalled, names) : allGroups, isOfRows = !by || !run.findings?.length;
	const columns = columnsOf(names, isOfRows, sum(every, group => group.total));
	const column = columns.find(({ name }) => name === address.get("sort")) ?? columns.find(({ show }) => show);
	const isDescending = Boolean(column.show) !== address.has("reverse");
	const groups = every.filter(group => group.cells.some(matches) || group.members.some(row => row.stack?.some(matches)));
	groups.sort((a, b) => (isDescending ? -1 : 1) * ((column.value(a) > column.value(b)) - (column.value(a) < column.value(b))));
	[...byId("totals").children].forEach(button => button.setAttribute("aria-pressed", button.value === (by ?? "")));
	byId("head").replaceChildren();
	columns.forEach((each, i) => {
		const heading = add(byId("head"), "th", "", each.show ? "number" : "");
		add(heading, "button", each.name);
		if (each === column)
			heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
		heading.onclick = () => {
			remember({ sort: each.name, reverse: each === column && !address.has("reverse") ? 1 : null });
			showTable();
			byId("head").children[i].firstChild.focus();
		};
	});
	if (isOfRows)
		add(byId("head"), "th", used.length ? `${time(2 ** used[0])} … ${time(2 ** (used.at(-1) + 1))}` : "");
	byId("rows").replaceChildren();
	addRows(groups, columns, isOfRows);
}

for (const by of totals.length ? ["", ...totals] : []) {
	Object.assign(add(byId("totals"), "button", by ? `By ${by}` : "All rows"), { value: by, onclick() {
		remember({ by, sort: null, reverse: null });
		showTable();
	} });
}
byId("find").oninput = () => {
	remember({ find: byId("find").value });
	showFlame();
	showTable();
};
roveAmong(byId("rows"), ".row");
addView(() => { byId("find").value = address.get("find") ?? ""; });
addView(showTable);
