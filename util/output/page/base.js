// SPDX-License-Identifier: GPL-2.0
// Names come from traced programs, so they reach the page only as text nodes.
"use strict";

const byId = id => document.getElementById(id);
const unpack = id => new Response(new Blob([Uint8Array.from(atob(byId(id).textContent), c => c.charCodeAt(0))])
	.stream().pipeThrough(new DecompressionStream("deflate"))).json();
const run = await unpack("run"), words = await unpack("words");
const sum = (list, value) => list.reduce((total, item) => total + value(item), 0);
const most = list => list.reduce((a, b) => Math.max(a, b), 0);
const largest = (list, value) => list.reduce((a, b) => value(b) > value(a) ? b : a);
const total = sum(run.rows, row => row.wait.total_ns);
const plain = name => String(name).replace(/[\0-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
	c => "\\x" + c.charCodeAt(0).toString(16).padStart(2, "0"));
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const percent = share => share > 0 && share < 0.01 ? "under 1%" : `${Math.round(share < 1 ? Math.min(100 * share, 99) : 100)}%`;
const date = ns => new Date(ns / 1e6).toISOString().replace("T", " ").replace("Z", " UTC");

// A frame with no symbol is its file and its address there, of which neither can go.
const functionOf = (frame, addr) => addr && frame.endsWith(`+${addr}`) ? frame : frame.replace(/\+0x[0-9a-f]+$/, "");
const functionsOf = (of, prefix = "") => (of?.[`${prefix}stack`] ?? (!prefix && of?.caller ? [of.caller] : []))
	.map((frame, i) => functionOf(frame, of[`${prefix}stack_addrs`]?.[i] ?? of.caller_addr));
const matches = text => text.toLowerCase().includes(address.get("find")?.toLowerCase() ?? "");
const threadName = thread => (thread.comm ?? "thread") + (thread.tid ? `[${thread.tid}]` : "");

function lockName(link) {
	const name = link.lock ?? `a ${link.source === "kernel" ? "kernel " : ""}${link.type ?? "lock"}`;
	return link.object ? `${name} ${words.databases.includes(link.source) ? "" : "of "}${link.object}` : name;
}

const COLOURS = { wait: "wait", hold: "text", running: "running", runqueue: "cpu", throttled: "cpu", wakeup: "cpu",
	sleep: "sleep", disk: "disk", page_fault: "fault", memory: "fault", network: "socket", client: "client", pipe: "pipe",
	terminal: "pipe", unknown: "other" };
const colourOf = kind => `var(--${Object.hasOwn(COLOURS, kind) ? COLOURS[kind] : "blocked"})`;

function add(parent, tag, text = "", className = "") {
	return parent.appendChild(Object.assign(document.createElement(tag), { textContent: plain(text), className }));
}

// A long name breaks after a separator, before it would within a word.
function addName(parent, tag, text, className = "") {
	const element = add(parent, tag, "", className);
	for (const part of plain(text).split(/(?<=::|[a-z]{2}[./])(?=\w)/))
		element.append(part, document.createElement("wbr"));
	return element;
}

function draw(parent, tag, attributes, text = "") {
	const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = plain(text);
	return element;
}

const unitOf = ns => [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find(([, size]) => Math.abs(ns) >= size) || ["ns", 1];

function time(ns) {
	const [unit, size] = unitOf(ns);
	return `${(ns / size).toFixed(size > 1 ? 2 : 0)}\u00a0${unit}`;
}

// At most so many round values between two, each with its label in one unit.
function ticks(from, to, count) {
	const rough = (to - from) / Math.max(count, 1), power = 10 ** Math.floor(Math.log10(rough));
	const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough), [unit, size] = unitOf(step * 2);
	const first = Math.ceil(from / step);
	return Array.from({ length: Math.max(Math.floor(to / step) - first + 1, 0) || 0 },
		(_, i) => [(first + i) * step, `${+((first + i) * step / size).toPrecision(12)} ${unit}`]);
}

function groupBy(list, keyOf) {
	const groups = new Map();
	for (const item of list) {
		const key = keyOf(item);
		if (!groups.has(key))
			groups.set(key, []);
		groups.get(key).push(item);
	}
	return [...groups.values()];
}

function holderOf({ holder }) {
	if (!holder)
		return "";
	if (holder.kind !== "thread")
		return holder.kind === "unknown" ? "(unknown holder)" : "(scheduling delay)";
	return (holder.comm ?? `:${holder.tid}`) + (holder.caller ? ` in ${functionsOf(holder)[0]}` : "");
}
