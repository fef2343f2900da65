// SPDX-License-Identifier: GPL-2.0
// The headline, the verdict, and each finding as a chain.

const FEW_FRAMES = 3, FEW_FINDINGS = 5, OPEN_SHARE = 0.15, ROOM_FOR_A_LINK = 330;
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

const isProgramsOwn = finding => finding.cause.kind !== "profiler";

function headline() {
	if (run.verdict === "cannot_tell")
		return "Cannot tell whether locks are a problem";
	if (run.verdict === "not_locks")
		return "Locks are not the problem";
	if (!total && !run.waited_ns)
		return "No wait was seen for the locks that were traced";
	if (!run.findings?.some(isProgramsOwn))
		return total ? headlineOfRows() : "No finding is shown";
	const { share, summary } = run.findings.find(isProgramsOwn);
	return `${percent(share)} of the waiting: ${summary}`;
}

function addStack(box, lead, functions, lines) {
	functions.slice(0, FEW_FRAMES).filter((name, i) => !i || !STARTUP.test(name)).forEach((name, i) => {
		const line = lines?.[i]?.at(-1)?.split("/").at(-1);
		addName(box, "code", `${i ? "←" : lead}\u00a0${name}${line ? ` (${line})` : ""}`, i ? "" : "first");
	});
}

function addParty(chain, kind, title, doing, place, thread) {
	const box = add(chain, "div", "", "party"), functions = functionsOf(place);
	box.style.setProperty("--kind", colourOf(kind));
	addName(box, "b", title);
	if (doing)
		addName(box, "div", doing);
	addStack(box, "in", functions, place?.lines);
	if (!functions.length || ["wait", "running", "other", "memory"].includes(kind))
		addStack(box, "in the kernel's", functionsOf(place, "kernel_"), place?.kernel_lines);
	if (thread?.query)
		addName(box, "p", `${thread.state?.startsWith("idle") ? "after" : "running"} ${thread.query}`);
	if (thread?.transaction_ns)
		add(box, "p", `in a transaction that is ${time(thread.transaction_ns)} old`);
	return box;
}

function addChain(card, { waiters, chain: links, cause, omitted_links }, said) {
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

function addFinding(parent, finding, said, isOpen) {
	const card = Object.assign(add(parent, "details", "", "finding"), { open: isOpen }), summary = add(card, "summary");
	add(summary, "span", percent(finding.share), "share");
	addName(summary, "span", finding.summary);
	addName(summary, "span", ` ·\u00a0${finding.waiters.comm ?? "threads"} waited`, "hint");
	const isEstimate = finding.estimated_ns > finding.wait_ns / 10;
	const error = isEstimate && finding.error_ns ? ` ± ${time(finding.error_ns)}` : "";
	add(card, "p", `${isEstimate ? "About " : ""}${time(finding.wait_ns)}${error} of waiting; ` +
		`the longest was ${time(finding.max_ns)}.` +
		(finding.oldest_ns ? ` This began ${time(finding.oldest_ns)} before the trace.` : ""), "hint");
	addChain(card, finding, said);
	if (said.advice)
		add(card, "p", said.advice.trim());
}

function layOutChains() {
	for (const chain of document.querySelectorAll(".chain"))
		chain.classList.toggle("upright", byId("findings").clientWidth < (+chain.dataset.links + 1) * ROOM_FOR_A_LINK);
}

function showFindings() {
	const shown = run.findings.slice(0, words.findings.length);
	const matter = run.verdict === "locks";
	const nrFirst = matter ? Math.max(1, shown.filter((finding, i) => i < FEW_FINDINGS && finding.share >= 0.02).length) : 0;
	let parent = byId("findings");
	parent.hidden = !shown.length;
	shown.forEach((finding, i) => {
		if (i === nrFirst) {
			parent = add(parent, "details");
			add(parent, "summary", `${plural(run.findings.length - i, matter ? "smaller finding" : "small finding")}, with ` +
				(matter ? percent(sum(run.findings.slice(i), rest => rest.share)) : time(run.waited_ns)), "hint");
		}
		addFinding(parent, finding, words.findings[i], matter && isProgramsOwn(finding) && (!i || finding.share >= OPEN_SHARE));
	});
	if (shown.length < run.findings.length)
		add(parent, "p", `The first ${shown.length} are drawn.`, "hint");
	layOutChains();
	addEventListener("resize", layOutChains);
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
if (run.findings)
	showFindings();
