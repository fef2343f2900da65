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
const paths = {
	waiters: () => run.rows.map(row => [row.wait.total_ns, row.comm, ...outermostFirst(row, "user_"), ...outermostFirst(row), lockFrame(row)]),
	holders: () => run.findings?.map(causePath) ??
		run.rows.map(row => [row.wait.total_ns, row.holder?.comm ?? holderOf(row), ...outermostFirst(row.holder), lockFrame(row)]),
};

function showFrom(focus, takesFocus) {
	let deepest = 0;
	const box = (node, left, width, depth) => {
		const frame = add(byId("flame"), "button", node.name, "frame");
		const hue = [...node.name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 45, 0);
		frame.style.cssText = `left:${left}%;width:${width}%;top:${22 * depth}px;background:hsl(${hue + 8} 85% 72%)`;
		frame.title = plain(`${node.name}: ${time(node.value)}, ${(100 * node.value / (total || 1)).toFixed(1)}%`);
		frame.onclick = () => showFrom(node, true);
		if (takesFocus && node === focus)
			frame.focus();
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
	const above = [];
	for (let node = focus.parent; node; node = node.parent)
		above.unshift(node);
	byId("flame").replaceChildren();
	above.forEach((node, depth) => box(node, 0, 100, depth));
	descend(focus, 0, above.length);
	byId("flame").style.height = `${22 * (deepest + 1)}px`;
}

function showFlame(side) {
	Object.keys(paths).forEach(id => byId(id).setAttribute("aria-pressed", id === side));
	showFrom(flameTree(paths[side]()), false);
}

Object.keys(paths).forEach(side => byId(side).onclick = () => showFlame(side));
if (!run.findings && !run.grouped_by.includes("holder"))
	Object.assign(byId("holders"), { disabled: true, title: "Trace with -o to see the holders." });
showFlame("waiters");
