// Opens the page: the tabs, the keys, the theme, and the address that remembers where one is.
import { makeChanges } from "page/changes.js";
import { byId, el, hideTip } from "page/dom.js";
import { Flame } from "page/flame.js";
import { callees, listed } from "page/functions.js";
import { drawHeader } from "page/header.js";
import { updatePanel } from "page/panel.js";
import { makeSlowCalls } from "page/slow.js";
import { change, choose, matches, onChange, showCall, state } from "page/state.js";
import { explainedCalls, slowCalls, summary } from "page/summary.js";
import { makeTables } from "page/tables.js";
import { Timeline } from "page/timeline.js";
import { diff } from "page/trees.js";

/** @typedef {import("page/state.js").View} View */

/** A view is made when it is first opened. @param {string} name @param {string} title @param {() => View} make */
function tab(name, title, make) {
  const button = el("button", { role: "tab", click: () => change({ view: name }) }, title);
  return { name, button, make, view: /** @type {View | undefined} */ (undefined) };
}

const tabs = [
  tab("tables", "Tables", makeTables),
  tab("flame", "Flame graph", () => new Flame()),
  tab("timeline", "Timeline", () => new Timeline()),
  tab("slow", "Slow calls", makeSlowCalls),
  ...(diff ? [diff] : []).map((known) => tab("changes", "Changes", () => makeChanges(known))),
];
const search = /** @type {HTMLInputElement} */ (byId("search"));
const openTab = () => tabs.find(({ name }) => name === state.view) ?? tabs[0];

function updateViews() {
  const open = openTab();
  const isNew = open.view?.element.hidden !== false;
  if (!open.view) {
    open.view = open.make();
    Object.assign(open.view.element, { id: open.name, role: "tabpanel", tabIndex: -1 });
    byId("views").append(open.view.element);
  }
  for (const each of tabs) {
    each.button.setAttribute("aria-selected", `${each === open}`);
    if (each.view) each.view.element.hidden = each !== open;
  }
  if (isNew) {
    hideTip();
    open.view.element.focus();
  }
  open.view.update();
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const named = listed.filter(({ name }) => name === address.get("function"));
  const callee = named.find(({ layer }) => layer === address.get("layer")) ?? named[0];
  const chosen = callee?.id ?? (location.hash ? 0 : (summary.targets[0] ?? 0));
  const call = explainedCalls(chosen).find(({ number }) => `${number}` === address.get("call"));
  change({ view: address.get("view") ?? (diff ? "changes" : "tables"), chosen, call, goal: call });
}

function writeAddress() {
  const address = new URLSearchParams({ view: state.view });
  if (state.chosen) address.set("function", callees[state.chosen].name);
  if (state.chosen) address.set("layer", callees[state.chosen].layer);
  if (state.call?.number) address.set("call", `${state.call.number}`);
  if (location.hash !== `#${address}`) history.pushState(null, "", `#${address}`);
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  openTab().view?.update();
}

const turnTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");
const showKeys = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();

/** @param {number} way */
function stepSlowCalls(way) {
  const now = slowCalls.findIndex(({ call }) => call === state.call);
  const next = slowCalls.at(now < 0 && way < 0 ? -1 : (now + way) % slowCalls.length);
  if (next) showCall(next.callee, next.call);
}

function backOut() {
  hideTip();
  search.value = "";
  change(
    state.search || document.activeElement === search
      ? { search: "" }
      : { chosen: 0, call: undefined },
  );
  openTab().view?.element.focus();
}

function chooseBestMatch() {
  const isExact = (/** @type {{name: string}} */ { name }) =>
    +(name.toLowerCase() === state.search);
  const [best] = listed
    .filter(matches)
    .sort((a, b) => isExact(b) - isExact(a) || b.row.total - a.row.total);
  if (best) choose(best.id);
  openTab().view?.element.focus();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => search.select(),
  "?": showKeys,
  t: turnTheme,
  n: () => stepSlowCalls(1),
  p: () => stepSlowCalls(-1),
  Escape: backOut,
  ...Object.fromEntries(tabs.map(({ name }, index) => [index + 1, () => change({ view: name })])),
};

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (byId("keys").hasAttribute("open") || (key === "Enter" && target instanceof HTMLButtonElement))
    return;
  if (target === search && key !== "Escape") {
    if (key === "Enter") chooseBestMatch();
  } else if (key in KEYS) {
    KEYS[key]();
    event.preventDefault();
  } else if (openTab().view?.press?.(key)) {
    event.preventDefault();
  }
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
drawHeader();
byId("tabs").append(...tabs.map(({ button }) => button));
byId("theme").addEventListener("click", turnTheme);
byId("help").addEventListener("click", showKeys);
search.addEventListener("input", () => change({ search: search.value.trim().toLowerCase() }));
addEventListener("keydown", press);
onChange(updatePanel);
onChange(updateViews);
readAddress();

// Going back must not itself become a step of the history.
let isGoingBack = false;
onChange(() => isGoingBack || writeAddress());
addEventListener("popstate", () => {
  isGoingBack = true;
  readAddress();
  isGoingBack = false;
});
