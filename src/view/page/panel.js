// All that is known of the chosen function.
import { histogram, trend } from "page/charts.js";
import { byId, dim, dot, el, figure, nameOf, shares } from "page/dom.js";
import { commas, countOf, percent, shellWord, statistic, sumText } from "page/format.js";
import { callees, panelOf } from "page/functions.js";
import { callButton } from "page/slow.js";
import { change, choose, state } from "page/state.js";
import { LAYERS, explainedCalls, isSameCall, summary } from "page/summary.js";

/** @typedef {import("page/functions.js").Listed} Listed */
/** @typedef {import("page/functions.js").Panel} Panel */
/** @typedef {import("page/dom.js").Child} Child */

/** @param {string} title @param {string} remark @param {Child[]} children */
const section = (title, remark, ...children) =>
  el("section", { "aria-label": title }, el("h3", {}, title, dim(remark)), ...children);

/** @template T @param {T[]} items @param {number} first @param {(item: T) => HTMLElement} make */
function folded(items, first, make) {
  if (items.length <= first + 1) return items.map(make);
  const click = () => {
    const rest = folded(items.slice(first), first * 10, make);
    more.replaceWith(...rest);
    rest[0].focus();
  };
  const more = el("button", { class: "more", click }, `${commas(items.length - first)} more`);
  return [...items.slice(0, first).map(make), more];
}

/** @param {import("page/functions.js").Callee} callee @param {string} style @param {Child[]} cells */
const link = (callee, style, ...cells) =>
  el(
    "button",
    {
      class: `relative ${style}`,
      disabled: callee.row ? undefined : "",
      click: () => choose(callee.id),
    },
    ...cells,
  );

/** @param {Listed} own @param {Panel["parents"]} relatives @param {boolean} areParents */
const relativeList = (own, relatives, areParents) =>
  folded(relatives, 6, ({ callee, calls, untimed, time, remark }) => {
    const timed = areParents ? own : callee;
    const name = callee.id === 0 ? dim("(no traced caller)") : nameOf(callee);
    return link(
      callee,
      "",
      el("span", {}, name, remark && el("small", {}, remark)),
      dim(`${commas(calls)}×`),
      el("span", { title: percent(time, own.row.total) }, sumText(time, timed, { calls, untimed })),
    );
  });

/** @param {string} title @param {Panel["staticCallers"]} edges */
function edgeSection(title, { count, list }) {
  const lines = folded(list, 6, ({ callee, name, layer, state: seen, how, calls }) =>
    link(
      callee,
      seen === "never taken" || seen === "unknown" ? "untaken" : "",
      el("span", {}, nameOf({ name, layer }), how && el("small", {}, how)),
      calls > 0 && dim(`${commas(calls)}×`),
      dim(seen),
    ),
  );
  const rest = count - list.length;
  const note = rest > 0 && el("p", { class: "dim" }, `${commas(rest)} more are in \`sonde graph\``);
  return count > 0 && section(title, "from the static graph", ...lines, note);
}

/** @param {Listed} callee @param {Panel} panel */
function slowestSection(callee, panel) {
  const explained = explainedCalls(callee.id);
  const isNew = (/** @type {Panel["slowest"][0]} */ call) =>
    !explained.some((other) => isSameCall(call, other));
  const calls = [...explained, ...panel.slowest.filter(isNew)].sort((a, b) => b.took - a.took);
  const command = `sonde why${summary.arguments} --function ${shellWord(callee.name)}`;
  return (
    calls.length > 0 &&
    section(
      "Slowest calls",
      summary.kept ? "of those that were kept" : "click to see one on the timeline",
      ...folded(calls, 3, (call) => callButton(callee.id, call)),
      explained.length === 0 &&
        el("p", { class: "dim" }, "For their causes: ", el("code", {}, command)),
    )
  );
}

/** @param {Listed} callee */
function figures(callee) {
  const { row } = callee;
  return el(
    "dl",
    { class: "figures" },
    figure("Calls", commas(row.calls)),
    figure("Total", sumText(row.total, callee, row)),
    figure("Self", sumText(row.self, callee, row)),
    figure("Of all time", percent(row.total, summary.wall_ns)),
    figure("Mean", statistic(callee, "mean"), { title: `At least ${statistic(callee, "min")}` }),
    figure("p50", statistic(callee, "p50")),
    figure("p99", statistic(callee, "p99"), { title: `p99.9 ${statistic(callee, "p999")}` }),
    figure("Max", statistic(callee, "max")),
  );
}

/** @param {Listed} callee @returns {Child[]} */
function contents(callee) {
  const panel = panelOf(callee.row);
  const close = { "aria-label": "Close", title: "Close (Esc)", click: () => change({ chosen: 0 }) };
  const source = panel.source.split("/").slice(-2).join("/");
  const about = el(
    "p",
    { class: "dim", title: panel.source },
    dot(callee.layer),
    callee.layer,
    source && ` · ${source}`,
  );
  const layers = LAYERS.map((colour, index) => ({
    colour,
    label: colour,
    ns: panel.layers[index],
    recorded: summary.layers[index].recorded,
  }));
  const varies = !callee.instant && callee.row.calls > 1;
  const children = countOf(panel.children.length, "function");
  return [
    el(
      "div",
      { class: "top" },
      el("div", {}, el("h2", {}, callee.name), about),
      el("button", close, "×"),
    ),
    figures(callee),
    callee.row.total > 0 && section("Time by layer", "with all that it calls", shares(layers)),
    varies &&
      panel.histogram.length > 0 &&
      section("Durations", "calls, on a log scale", histogram(panel.histogram, callee.layer)),
    varies &&
      panel.trend.length > 0 &&
      section(
        "Durations over time",
        summary.kept ? "of the calls that were kept" : "longest and mean, on a log scale",
        trend(panel.trend, callee.layer),
      ),
    slowestSection(callee, panel),
    section("Parents", "", ...relativeList(callee, panel.parents, true)),
    panel.children.length > 0 &&
      section("Children", children, ...relativeList(callee, panel.children, false)),
    edgeSection("Callers", panel.staticCallers),
    edgeSection("Callees", panel.staticCallees),
    summary.why_no_graph &&
      section("No static graph", "", el("p", { class: "dim" }, summary.why_no_graph)),
  ];
}

let shown = { chosen: 0, call: state.call };

export function updatePanel() {
  const { chosen, call } = state;
  if (chosen === shown.chosen && call === shown.call) return;
  const panel = byId("panel");
  const top = chosen === shown.chosen ? panel.scrollTop : 0;
  shown = { chosen, call };
  panel.hidden = !callees[chosen].row;
  if (panel.hidden) return;
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(
    el("div", { tabindex: -1 }, ...contents(/** @type {Listed} */ (callees[chosen]))),
  );
  panel.scrollTop = top;
  if (hadFocus) /** @type {HTMLElement} */ (panel.firstChild).focus({ preventScroll: true });
}
