// SPDX-License-Identifier: GPL-2.0
// The flame graphs: of where the waiters stood, and of what the holders did.

function flameTree(weighted) {
	const root = { name: "all", value: sum(weighted, ([ns]) => ns), children: new Map() };
	for (const [ns, ...path] of weighted) {
		let node = root;
		for (const name of path.filter(Boolean)) {
			if (!node.children.has(name))
				node.children.set(name, { name, value: 0, children: new Map(), parent: node });
			node = node.children.get(name);
			node.value += ns;
		}
	}
	return root;
}

const outermostFirst = (of, prefix) => functionsOf(of, prefix).reverse();
const lockFrame = link => `[${link.lock ?? link.type ?? link.source}]`;
const causePath = ({ wait_ns, chain, cause }) => [wait_ns, lockFrame(chain.at(-1)), chain.at(-1).holder?.comm,
	...outermostFirst(cause), ...outermostFirst(cause, "kernel_"), `[${words.causes[cause.kind] ?? cause.kind}]`];
const waiterPath = ({ wait_ns, chain, waiters }) => [wait_ns, waiters.comm, ...outermostFirst(waiters),
	...outermostFirst(waiters, "kernel_"), lockFrame(chain[0])];
const chosenFindings = () => run.bottlenecks?.[address.get("of") - 1]?.findings.map(index => run.findings[index]);
const paths = {
	waiters: () => chosenFindings()?.map(waiterPath) ??
		run.rows.map(row => [row.wait.total_ns, row.comm, ...outermostFirst(row, "user_"), ...outermostFirst(row), lockFrame(row)]),
	holders: () => (chosenFindings() ?? run.findings)?.map(causePath) ??
		run.rows.map(row => [row.wait.total_ns, row.holder?.comm ?? holderOf(row), ...outermostFirst(row.holder), lockFrame(row)]),
};
const pathTo = node => node.parent ? [...pathTo(node.parent), node] : [node];

// A function that calls itself counts once.
const timeOfMatches = node => node.parent && matches(node.name) ? node.value : sum([...node.children.values()], timeOfMatches);

function showFrom(focus) {
	const above = pathTo(focus), root = above[0], wanted = address.get("find");
	const share = ns => `${time(ns)}, ${(100 * ns / (root.value || 1)).toFixed(1)}%`;
	let deepest = 0;
	const box = (node, left, width, depth) => {
		const frame = add(byId("flame"), "button", node.name, `frame${wanted && node.parent && matches(node.name) ? " found" : ""}`);
		const hue = [...node.name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 45, 0);
		frame.style.cssText = `left:${left}%;width:${width}%;top:${22 * depth}px;--hue:${hue + 8}`;
		frame.title = plain(`${node.name}: ${share(node.value)}`);
		frame.tabIndex = node === focus ? 0 : -1;
		frame.onfocus = frame.onpointerenter = () => { byId("frame").textContent = frame.title; };
		frame.onclick = () => {
			remember({ zoom: node.parent ? JSON.stringify(pathTo(node).slice(1).map(({ name }) => name)) : null });
			showFrom(node);
			byId("flame").querySelector("[tabindex='0']").focus();
		};
		deepest = Math.max(deepest, depth);
	};
	const descend = (node, left, depth) => {
		box(node, left, node === focus ? 100 : 100 * node.value / focus.value, depth);
		for (const child of [...node.children.values()].sort((a, b) => b.value - a.value)) {
			if (child.value > focus.value / 500)
				descend(child, left, depth + 1);
			left += 100 * child.value / focus.value;
		}
	};
	byId("flame").replaceChildren();
	above.slice(0, -1).forEach((node, depth) => box(node, 0, 100, depth));
	descend(focus, 0, above.length - 1);
	byId("flame").style.height = `${22 * (deepest + 1)}px`;
	byId("frame").textContent = plain(wanted ? `“${wanted}” is in ${share(timeOfMatches(root))}` : `${focus.name}: ${share(focus.value)}`);
}

function zoomOfAddress() {
	try {
		return [...JSON.parse(address.get("zoom"))];
	} catch {
		return [];
	}
}

function showFlame() {
	const side = address.get("flame") === "holders" && !byId("holders").disabled ? "holders" : "waiters";
	Object.keys(paths).forEach(id => byId(id).setAttribute("aria-pressed", id === side));
	Object.assign(byId("all-flames"), { hidden: !chosenFindings(), textContent: `Only bottleneck ${address.get("of")}: show all` });
	showFrom(zoomOfAddress().reduce((node, name) => node.children.get(name) ?? node, flameTree(paths[side]())));
}

for (const side of Object.keys(paths)) {
	byId(side).onclick = () => {
		remember({ flame: side, zoom: null });
		showFlame();
	};
}
byId("all-flames").onclick = () => goTo("flames", { of: null, zoom: null });
if (!run.findings && !run.grouped_by.includes("holder"))
	Object.assign(byId("holders"), { disabled: true, title: "Trace with -o to see the holders." });
roveAmong(byId("flame"), ".frame");
addView(showFlame);
