// The view of `sonde diff`: each function in the old trace and in the new.
import { dim, el } from "page/dom.js";
import { change, commas, duration } from "page/format.js";
import { summary } from "page/summary.js";
import { Table } from "page/table.js";

/** @typedef {import("page/trees.js").Diff["rows"][0]} Row */
/** @typedef {import("page/table.js").Column<Row>} Column */

/** @type {Record<string, string>} */
const TONES = { slower: "hot", new: "hot", faster: "cool", gone: "cool" };

/** @param {string} title @param {"calls" | "self" | "total"} key @param {(value: number) => string} text
 * @returns {Column[]} */
const pair = (title, key, text) => [
  {
    title: `${title}, old`,
    key: (row) => row.before[key],
    cell: (row) => dim(text(row.before[key])),
  },
  { title: "new", key: (row) => row.after[key], cell: (row) => text(row.after[key]) },
];

/** @param {Row} row */
function verdict({ status, reason, callsChanged, before, after }) {
  const count = after.calls > before.calls ? "more calls" : "fewer calls";
  const word = status === "noise" && callsChanged ? count : status.replace("_", " ");
  return word === "noise"
    ? dim(word)
    : el("span", { class: `tag ${TONES[status] ?? ""}`, title: reason }, word);
}

/** @param {import("page/trees.js").Diff} diff @returns {import("page/state.js").View} */
export function makeChanges({ rows }) {
  /** @type {Column[]} */
  const columns = [
    { title: "Verdict", style: "wide", key: (row) => row.status, cell: verdict },
    {
      title: "Effect",
      key: (row) => Math.abs(row.effect),
      cell: (row) => row.effect !== 0 && change(row.effect),
    },
    ...pair("Calls", "calls", commas).map((column) => ({ ...column, style: "wide" })),
    ...pair("Self", "self", duration),
    ...pair("Total", "total", duration),
  ];
  const table = new Table(rows, columns, "");
  table.showMore();
  const heading = el("h2", {}, "What changed", dim(`from ${summary.older} to ${summary.command}`));
  const about =
    "Those to blame come first. An effect is the part of the run's growth that is due to that function.";
  const card = el(
    "div",
    { class: "card" },
    heading,
    el("p", { class: "dim" }, about),
    table.element,
  );
  return { element: el("section", { class: "sheet" }, card), update: () => table.update() };
}
