// SPDX-License-Identifier: GPL-2.0
// The pictures over time: a lane for each thread around the worst stall, and the intervals of -I.

const LANE = 34, BAND = 15, AXIS = 22, FEW_LANES = 16, SHORTEST_VIEW = 1e4, LETTER = 6.6;

function labelOf(slice) {
	if (slice.kind !== "activity")
		return `${slice.kind === "wait" ? "waits for" : "holds"} ${lockName(slice.link)}`;
	const where = functionsOf(slice)[0];
	return (words.causes[slice.cause] ?? slice.cause) + (where ? ` in ${where}` : "");
}

function describe(slice) {
	const where = [...functionsOf(slice), ...functionsOf(slice, "kernel_")].join(" ← ");
	return `${threadName(slice)}: ${labelOf(slice)} for ${time(slice.duration_ns)}${slice.unfinished ? " so far" : ""}, ` +
		`from ${date(slice.time_ns)}` + (slice.object ? `, on ${slice.object}` : "") + (where ? `, in ${where}` : "") +
		(slice.link?.holder ? `; handed over by ${threadName(slice.link.holder)}` : "") + ".";
}

// From the longest wait on, over the long ones that overlap it.
function worstStall(waits) {
	const longest = largest(waits, wait => wait.duration_ns);
	const parts = waits.filter(wait => wait.duration_ns > longest.duration_ns / 4 &&
		wait.time_ns < longest.time_ns + longest.duration_ns && wait.time_ns + wait.duration_ns > longest.time_ns);
	const begin = -most(parts.map(wait => longest.time_ns - wait.time_ns)) + longest.time_ns;
	return { time_ns: begin, duration_ns: most(parts.map(wait => wait.time_ns + wait.duration_ns - begin)) };
}

// The root holder first, then those that pass the delay on, then the waiters, and last the bystanders.
function lanesOf(slices, length) {
	const inStall = (lane, kind) => sum(lane.filter(slice => slice.kind === kind),
		slice => Math.max(0, Math.min(slice.end, length) - Math.max(slice.begin, 0)));
	return groupBy(slices, slice => slice.track).map(lane => {
		const held = inStall(lane, "hold"), waited = inStall(lane, "wait"), isHolder = held > length / 10 || (held > 0 && !waited);
		return { slices: lane, name: threadName(largest(lane, slice => slice.comm ? slice.end : -Infinity)), isHolder,
			 rank: isHolder ? 3 + (held - waited) / length / 2 : waited / length };
	}).sort((a, b) => b.rank - a.rank);
}

// Of the bottleneck with that number, or of the run.
function showStall(number, waits) {
	const isWhole = !number && run.stall?.time_ns >= run.start_time_ns && run.stall.duration_ns <= run.duration_ns;
	const stall = isWhole ? run.stall : worstStall(waits);
	const slices = run.slices.map(slice => ({ ...slice, begin: slice.time_ns - stall.time_ns,
		end: slice.time_ns - stall.time_ns + slice.duration_ns }));
	const lanes = lanesOf(slices, stall.duration_ns), box = byId("lanes");
	const first = Math.min(-most(slices.map(slice => -slice.begin)), -stall.duration_ns / 10);
	const last = Math.max(most(slices.map(slice => slice.end)), stall.duration_ns * 1.1);
	const fewLanes = Math.min(FEW_LANES, lanes.filter(lane => lane.rank > 0).length);
	let from, to, chosen, nrLanes = fewLanes;
	const left = () => Math.min(170, box.clientWidth * 0.3), room = () => box.clientWidth - left() - 8;
	const xOf = ns => left() + room() * (Math.min(Math.max(ns, from), to) - from) / (to - from);
	const visibleIn = lane => lane.slices.filter(slice => slice.end > from && slice.begin < to);
	// A label ends with a whole word, unless its first is too long.
	const fit = (text, width) => text.length * LETTER <= width ? text :
		text.slice(0, Math.max(width / LETTER, 1)).replace(/(?<=[\p{L}\d])[^\p{L}\d]+[\p{L}\d]*$|.$/u, "") + "…";

	function drawSlice(svg, slice, top) {
		const x = xOf(slice.begin), width = Math.max(xOf(slice.end) - x, 1), isHold = slice.kind === "hold";
		const rect = draw(svg, "rect", { x, width, y: top + (isHold ? BAND - 3 : BAND), height: isHold ? 2 : LANE - BAND - 2,
			fill: colourOf(slice.cause ?? slice.kind), class: `${slice.kind}${slice === chosen ? " chosen" : ""}` });
		rect.onpointerenter = () => { byId("slice").textContent = plain(describe(slice)); };
		rect.onpointerdown = () => choose(slice);
		if (width > 8 * LETTER)
			draw(svg, "text", { x: x + 4, y: top + (isHold ? BAND - 5 : LANE - 6), class: isHold ? "held" : "inside" },
			     fit(plain(labelOf(slice)), width - 8));
	}

	function choose(slice) {
		chosen = slice;
		byId("slice").textContent = slice ? plain(describe(slice)) : "";
	}

	function drawHandOvers(svg, shown) {
		const middle = new Map(shown.map((lane, i) => [lane.slices[0].track, AXIS + LANE * (i + 0.5)]));
		const marker = draw(svg, "marker", { id: "tip", markerWidth: 6, markerHeight: 6, refX: 5, refY: 3, orient: "auto" });
		draw(marker, "path", { d: "M0 0 6 3 0 6z" });
		for (const wait of shown.flatMap(visibleIn)) {
			// Around slices that are too small to see, arrows would only hide the rest.
			if (middle.has(wait.holder_track) && wait.begin + wait.held_ns >= from && wait.end <= to && xOf(wait.end) - xOf(wait.begin) > 12)
				draw(svg, "line", { x1: xOf(wait.begin + wait.held_ns), y1: middle.get(wait.holder_track), x2: xOf(wait.end),
					y2: middle.get(wait.track), class: "hand-over" });
		}
	}

	function render() {
		const shown = lanes.slice(0, nrLanes), height = AXIS + LANE * shown.length + 2;
		box.replaceChildren();
		const svg = draw(box, "svg", { width: box.clientWidth, height, "aria-hidden": true });
		for (const [ns, label] of ticks(from, to, room() / 80)) {
			draw(svg, "line", { x1: xOf(ns), x2: xOf(ns), y1: AXIS - 4, y2: height, class: "grid" });
			if (xOf(ns) + label.length * LETTER / 2 < box.clientWidth)
				draw(svg, "text", { x: xOf(ns), y: 14, "text-anchor": "middle", class: "axis" }, label);
		}
		shown.forEach((lane, i) => {
			const name = draw(svg, "text", { x: 6, y: AXIS + LANE * (i + 1) - 6, "font-weight": lane.isHolder ? 700 : 400, class: "lane" },
				fit(plain(lane.name), left() - 14));
			draw(name, "title", {}, lane.name);
			visibleIn(lane).forEach(slice => drawSlice(svg, slice, AXIS + LANE * i));
		});
		drawHandOvers(svg, shown);
	}

	function look(begin, span) {
		span = Math.min(Math.max(span, SHORTEST_VIEW), Math.max(last - first, SHORTEST_VIEW));
		from = Math.max(first, Math.min(begin, last - span));
		to = from + span;
		render();
	}

	function lookAndRemember(begin, span) {
		look(begin, span);
		remember({ from: Math.round(from), to: Math.round(to) });
	}

	// With no place given, it keeps the chosen slice in sight, or else the end of the stall.
	function zoom(factor, at) {
		const span = (to - from) * factor;
		if (at === undefined && chosen && chosen.duration_ns < span)
			return lookAndRemember((chosen.begin + chosen.end - span) / 2, span);
		at ??= Math.min(Math.max(chosen?.end ?? stall.duration_ns, from), to);
		lookAndRemember(at - (at - from) * factor, span);
	}

	function step(by) {
		const all = lanes.slice(0, nrLanes).flatMap(visibleIn);
		choose(all.at((Math.max(all.indexOf(chosen), by > 0 ? -1 : 0) + by) % all.length));
		render();
	}

	const move = part => lookAndRemember(from + (to - from) * part, to - from);
	const actions = {
		"zoom-in": ["+=", () => zoom(0.5)],
		"zoom-out": ["-", () => zoom(2)],
		earlier: [["ArrowLeft"], () => move(-0.25)],
		later: [["ArrowRight"], () => move(0.25)],
		worst: ["0", () => lookAndRemember(-stall.duration_ns / 10, stall.duration_ns * 1.2)],
		whole: ["w", () => lookAndRemember(first, last - first)],
		next: ["n", () => step(1)],
		previous: ["p", () => step(-1)],
	};
	for (const [id, [, act]] of Object.entries(actions))
		Object.assign(byId(id) ?? {}, { onclick: act });
	box.onkeydown = event => {
		const action = !event.ctrlKey && !event.metaKey && !event.altKey && Object.values(actions).find(([keys]) => [...keys].includes(event.key));
		if (action) {
			event.preventDefault();
			action[1]();
		}
	};
	const timeAt = x => from + (to - from) * (x - box.getBoundingClientRect().left - left()) / room();
	const pointers = new Map();
	box.onwheel = event => {
		if (!event.ctrlKey)
			return;
		event.preventDefault();
		zoom(2 ** Math.max(-1, Math.min(event.deltaY / 100, 1)), timeAt(event.clientX));
	};
	box.onpointerdown = event => {
		pointers.set(event.pointerId, event.clientX);
		box.setPointerCapture(event.pointerId);
	};
	box.onpointerup = box.onpointercancel = event => {
		pointers.delete(event.pointerId);
		render();
	};
	// Of two fingers, the time under the one that rests stays there.
	box.onpointermove = ({ pointerId, clientX }) => {
		const before = pointers.get(pointerId), other = [...pointers].find(([id]) => id !== pointerId)?.[1];
		if (before === undefined)
			return;
		pointers.set(pointerId, clientX);
		if (other === undefined)
			move((before - clientX) / room());
		else if (Math.min(Math.abs(clientX - other), Math.abs(before - other)) > 10)
			zoom(Math.abs((before - other) / (clientX - other)), timeAt(other));
	};
	Object.assign(byId("all-lanes"), { hidden: lanes.length === fewLanes, textContent: `All ${lanes.length} threads`, onclick() {
		nrLanes = nrLanes === fewLanes ? lanes.length : fewLanes;
		this.setAttribute("aria-pressed", nrLanes !== fewLanes);
		render();
	} });
	onresize = render;

	byId("legend").replaceChildren();
	for (const [slice] of groupBy(slices, slice => words.causes[slice.cause] ?? slice.kind)) {
		const label = { wait: "waiting for a lock", hold: "holding one that is waited for" }[slice.kind] ?? words.causes[slice.cause] ?? slice.cause;
		add(byId("legend"), "span", label, slice.kind).style.setProperty("--kind", colourOf(slice.cause ?? slice.kind));
	}
	byId("stall-about").textContent = `It began at ${date(stall.time_ns)}, which is 0 on the axis, and lasted ${time(stall.duration_ns)}` +
		`${stall.ongoing ? " so far" : ""}. Holders are on top, and arrows are hand-overs.` + (words.cut ? ` Note: ${words.cut}.` : "");
	byId("stall-title").textContent = number ? `The worst stall of bottleneck ${number}` : "The worst stall";
	byId("stall").hidden = false;
	if (address.get("to") - address.get("from") > 0)
		look(+address.get("from"), address.get("to") - address.get("from"));
	else
		look(-stall.duration_ns / 10, stall.duration_ns * 1.2);
}

function showIntervals() {
	const box = byId("bars"), left = 70, top = 20, height = 120, room = box.clientWidth - left - 24;
	const length = sum(run.timeline, part => part.duration_ns) || 1, rateOf = part => 1e9 * part.total_ns / (part.duration_ns || 1);
	const tallest = most(run.timeline.map(rateOf)) || 1, yOf = rate => top + height * (1 - rate / tallest);
	box.replaceChildren();
	const svg = draw(box, "svg", { width: box.clientWidth, height: top + height + AXIS, role: "img", "aria-label": "Waiting in each interval" });
	draw(svg, "text", { x: 0, y: 11, class: "axis" }, "waiting a second, by the time since the start");
	for (const [rate, label] of ticks(0, tallest, 4)) {
		draw(svg, "line", { x1: left, x2: left + room, y1: yOf(rate), y2: yOf(rate), class: "grid" });
		draw(svg, "text", { x: left - 6, y: yOf(rate) + 4, "text-anchor": "end", class: "axis" }, label);
	}
	for (const [ns, label] of ticks(0, length, room / 80))
		draw(svg, "text", { x: left + room * ns / length, y: top + height + 16, "text-anchor": "middle", class: "axis" }, label);
	let x = left;
	for (const part of run.timeline) {
		const width = room * part.duration_ns / length;
		const bar = draw(svg, "rect", { x, width: width * 0.92, y: yOf(rateOf(part)), height: yOf(0) - yOf(rateOf(part)), fill: "var(--accent)" });
		const { textContent } = draw(bar, "title", {}, `${time(part.total_ns)} in ${plural(part.count, "wait")}`);
		bar.tabIndex = x === left ? 0 : -1;
		bar.onfocus = bar.onpointerenter = () => { byId("bar").textContent = textContent; };
		x += width;
	}
}

if (run.slices?.some(slice => slice.kind === "wait")) {
	addView(() => {
		const number = waitsOf(+address.get("stall")).length ? +address.get("stall") : 0;
		showStall(number, number ? waitsOf(number) : run.slices.filter(slice => slice.kind === "wait"));
	});
}
if (run.timeline) {
	byId("intervals").hidden = false;
	roveAmong(byId("bars"), "rect");
	showIntervals();
	addEventListener("resize", showIntervals);
}
