// SPDX-License-Identifier: GPL-2.0
// The headline, the verdict, and each bottleneck with its causes and its chain.

const FEW_FRAMES = 3, FEW_BOTTLENECKS = 5, OPEN_SHARE = 0.15, ROOM_FOR_A_LINK = 330;
const STARTUP = /^_*(start_thread|clone3?|libc_start_\w+|start)$/;

// Of a run that has no findings: the lock that cost most, over all its rows.
function headlineOfRows() {
	const timeOf = rows => sum(rows, row => row.wait.total_ns);
	const heaviest = (rows, keyOf) => largest(groupBy(rows, keyOf), timeOf);
	const rows = heaviest(run.rows, row => `${row.source} ${row.lock?.replace(/\+0x.*/, "") ?? functionsOf(row)[0]} ${row.object}`);
	const detail = (lead, nameOf) => {
		const part = heaviest(rows, nameOf), name = nameOf(part[0]), share = timeOf(part) / timeOf(rows);
		return name && share > 0.5 ? `,${share < 0.9 ? " mostly" : ""} ${lead} ${name}` : "";
	};
	return `${percent(timeOf(rows) / total)} of the waiting was for ${lockName(rows[0])}` +
		detail("in", row => functionsOf(row)[0]) + detail("held by", row => row.holder?.kind === "thread" && holderOf(row));
}

const isProgramsOwn = bottleneck => bottleneck.causes[0].kind !== "profiler";

function headline() {
	if (run.verdict === "cannot_tell")
		return "Cannot tell whether locks are a problem";
	if (run.verdict === "not_locks")
		return "Locks are not the problem";
	if (!total && !run.waited_ns)
		return "No wait was seen for the locks that were traced";
	if (!run.bottlenecks?.some(isProgramsOwn))
		return total ? headlineOfRows() : "No finding is shown";
	const { share, summary } = run.bottlenecks.find(isProgramsOwn);
	return `${percent(share)} of the waiting: ${summary}`;
}

// The libraries' frames between the first and the program's own are folded.
function addStack(box, lead, functions, lines, libraries = []) {
	const own = Math.max(functions.findIndex((name, i) => !libraries.includes(i) && !STARTUP.test(name)), 0);
	const shown = [...new Set([0, own, own + 1, own + 2])].filter(i => functions[i] && (!i || !STARTUP.test(functions[i])));
	for (const i of shown.slice(0, FEW_FRAMES)) {
		const line = lines?.[i]?.at(-1)?.split("/").at(-1), arrow = i === own && i > 1 ? "←\u00a0…\u00a0←" : "←";
		addName(box, "code", `${i ? arrow : lead}\u00a0${functions[i]}${line ? ` (${line})` : ""}`, i === own ? "first" : "");
	}
}

function addParty(chain, kind, title, doing, place, thread) {
	const box = add(chain, "div", "", "party"), functions = functionsOf(place);
	box.style.setProperty("--kind", colourOf(kind));
	addName(box, "b", title);
	if (doing)
		addName(box, "div", doing);
	addStack(box, "in", functions, place?.lines, place?.stack_libraries);
	if (!functions.length || ["wait", "running", "other", "memory"].includes(kind))
		addStack(box, "in the kernel's", functionsOf(place, "kernel_"), place?.kernel_lines);
	if (thread?.query)
		addName(box, "p", `${thread.state?.startsWith("idle") ? "after" : "running"} ${thread.query}`);
	if (thread?.transaction_ns)
		add(box, "p", `in a transaction that is ${time(thread.transaction_ns)} old`);
	return box;
}

function addChain(card, said) {
	const { waiters, chain: links, cause, omitted_links } = said;
	const chain = add(card, "div", "", "chain");
	chain.dataset.links = links.length;
	const many = waiters.mixed_names ? `and ${waiters.threads - 1} more` : `×${waiters.threads}`;
	addParty(chain, "wait", waiters.threads > 1 ? `${waiters.comm ?? "thread"} ${many}` : threadName(waiters),
		"", waiters, waiters);
	links.forEach(({ holder }, i) => {
		const isLast = i === links.length - 1;
		const arrow = add(chain, "div", (i || !(waiters.threads > 1) ? "waits " : "wait ") +
			(isLast && omitted_links ? `through ${plural(omitted_links, "more lock")} for` : "for"), "arrow");
		addName(arrow, "b", said.locks[i].name);
		if (!isLast) {
			addParty(chain, "wait", threadName(holder ?? {}), said.locks[i + 1].queued ? "is ahead in the queue" : "holds it", holder, holder);
			return;
		}
		const box = addParty(chain, cause.kind, holder ? threadName(holder) : cause.kind === "unknown" ? "unknown" : "nobody",
			said.doing, cause, holder);
		if (cause.peer)
			addName(box, "p", `${threadName(cause.peer)} ${said.peer ?? "took part"}`);
	});
}

function addCauses(card, bottleneck, said) {
	const list = add(card, "ul", "", "causes");
	bottleneck.causes.forEach(({ kind, wait_ns }, i) => {
		const share = wait_ns / (bottleneck.wait_ns || 1);
		if (i && share < 0.02)
			return;
		const item = add(list, "li");
		item.style.cssText = `--kind:${colourOf(kind)};--share:${100 * share}%`;
		add(item, "b", percent(share));
		addName(item, "span", said.causes[i]);
	});
}

function addLinks(card, number, said) {
	const buttons = add(card, "div", "", "buttons");
	add(buttons, "button", "Flame graph").onclick = () => goTo("flames", { of: number, flame: "holders", zoom: null });
	if (waitsOf(number).length)
		add(buttons, "button", "Worst stall").onclick = () => goTo("stall", { stall: number, from: null, to: null });
	add(buttons, "button", "Copy").onclick = async ({ target }) => {
		remember({ open: number });
		target.textContent = await navigator.clipboard?.writeText(`${said.text.trim()}\n\n${location.href}\n`)
			.then(() => "Copied", () => null) ?? "The browser does not allow that";
	};
}

// The slices of waits for any lock that its waiters want.
function waitsOf(number) {
	const nameOf = link => JSON.stringify([link.source, link.lock, link.type]);
	const names = new Set(run.bottlenecks?.[number - 1]?.findings.map(index => nameOf(run.findings[index].chain[0])));
	return run.slices?.filter(slice => slice.kind === "wait" && names.has(nameOf(slice.link))) ?? [];
}

function addBottleneck(parent, number, isOpen) {
	const bottleneck = run.bottlenecks[number - 1], said = words.bottlenecks[number - 1];
	const card = Object.assign(add(parent, "details", "", "bottleneck"), { open: isOpen, id: `bottleneck-${number}` });
	const summary = add(card, "summary"), isEstimate = bottleneck.estimated_ns > bottleneck.wait_ns / 10;
	const error = isEstimate && bottleneck.error_ns ? ` ± ${time(bottleneck.error_ns)}` : "";
	add(summary, "span", run.verdict === "locks" ? percent(bottleneck.share) : time(bottleneck.wait_ns), run.verdict === "locks" ? "share" : "share hint");
	addName(summary, "span", bottleneck.summary);
	summary.onclick = () => remember({ open: card.open ? null : number });
	add(card, "p", `${isEstimate ? "About " : ""}${time(bottleneck.wait_ns)}${error} of waiting, up to ${time(bottleneck.max_ns)} at a time.` +
		(said.oldest_ns ? ` This began ${time(said.oldest_ns)} before the trace.` : ""), "hint");
	addCauses(card, bottleneck, said);
	addChain(card, said);
	if (said.advice)
		add(card, "p", said.advice, "advice");
	addLinks(card, number, said);
}

function layOutChains() {
	for (const chain of document.querySelectorAll(".chain"))
		chain.classList.toggle("upright", byId("bottlenecks").clientWidth < (+chain.dataset.links + 1) * ROOM_FOR_A_LINK);
}

function showBottlenecks() {
	const all = run.bottlenecks, shown = all.slice(0, words.bottlenecks.length), matter = run.verdict === "locks";
	const nrFirst = matter ? Math.max(1, shown.filter(({ share }, i) => i < FEW_BOTTLENECKS && share >= 0.02).length) : 0;
	let parent = byId("bottlenecks");
	parent.hidden = !shown.length;
	shown.forEach((bottleneck, i) => {
		if (i === nrFirst) {
			parent = add(parent, "details");
			add(parent, "summary", `${plural(all.length - i, matter ? "smaller bottleneck" : "small bottleneck")}, with ` +
				(matter ? percent(sum(all.slice(i), rest => rest.share)) : time(run.waited_ns)), "hint");
		}
		addBottleneck(parent, i + 1, matter && isProgramsOwn(bottleneck) && (!i || bottleneck.share >= OPEN_SHARE));
	});
	if (shown.length < all.length)
		add(parent, "p", `The first ${shown.length} are drawn.`, "hint");
	layOutChains();
	addEventListener("resize", layOutChains);
	addView(() => {
		for (let card = byId(`bottleneck-${address.get("open")}`); card; card = card.parentElement.closest("details"))
			card.open = true;
	});
	byId(`bottleneck-${address.get("open")}`)?.scrollIntoView();
}

byId("headline").replaceChildren();
document.title = addName(byId("headline"), "span", headline()).textContent;
byId("about").textContent = plain(["perf locks", run.target, run.start_time_ns > 1e17 && date(run.start_time_ns), time(run.duration_ns),
	`${run.sources.join(", ")} locks`].filter(Boolean).join(" · "));
byId("verdict").textContent = words.verdict?.concat(words.aside).trim() ??
	`${time(total)} of waiting, summed over threads, in a trace of ${time(run.duration_ns)}.`;
for (const remark of words.remarks) {
	add(byId("remarks"), "li", remark);
	byId("remarks").hidden = false;
}
document.body.classList.toggle("calm", Boolean(run.verdict) && run.verdict !== "locks");
if (run.bottlenecks)
	showBottlenecks();
