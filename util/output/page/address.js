// SPDX-License-Identifier: GPL-2.0
// What is shown is in the page's address, so that it can be copied, reloaded and gone back from.

const address = new URLSearchParams(location.hash.slice(1));
const views = [];

// A value of null takes the name out.
function remember(changes, isNewStep = false) {
	for (const [name, value] of Object.entries(changes))
		value === null || value === "" ? address.delete(name) : address.set(name, value);
	// A browser may refuse this for a page that is embedded, or if it comes too often.
	try {
		history[isNewStep ? "pushState" : "replaceState"](null, "", `#${address}`);
	} catch {}
}

// It draws a part of the page from the address: now, and whenever that is changed from outside.
function addView(show) {
	views.push(show);
	show();
}

function goTo(id, changes) {
	remember(changes, true);
	views.forEach(show => show());
	byId(id).scrollIntoView();
}

addEventListener("hashchange", () => {
	[...address.keys()].forEach(name => address.delete(name));
	new URLSearchParams(location.hash.slice(1)).forEach((value, name) => address.set(name, value));
	views.forEach(show => show());
});

// Many items are one stop of the Tab key, and the arrow keys move among them.
function roveAmong(parent, selector) {
	const items = () => [...parent.querySelectorAll(selector)];
	parent.addEventListener("focusin", ({ target }) => items().forEach(item => item.tabIndex = item === target ? 0 : -1));
	parent.addEventListener("keydown", event => {
		const by = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key], all = items();
		if (by) {
			event.preventDefault();
			all[all.indexOf(event.target) + by]?.focus();
		}
	});
}
