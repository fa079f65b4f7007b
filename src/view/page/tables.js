// The view of `sonde report`: a table for each layer.
import { dim, dot, el } from "page/dom.js";
import {
  COUNTED,
  MARKS,
  commas,
  countOf,
  duration,
  percent,
  statistic,
  sumText,
} from "page/format.js";
import { listed } from "page/functions.js";
import { LAYERS, summary, threads } from "page/summary.js";
import { Table } from "page/table.js";

/** @typedef {import("page/table.js").Column<import("page/functions.js").Listed>} Column */

/** @param {number} whole The layer's time. @returns {Column[]} */
function columns(whole) {
  /** @param {string} title @param {"self" | "total"} key @returns {Column} */
  const sum = (title, key) => ({
    title,
    key: ({ row }) => row[key],
    cell: (callee) => sumText(callee.row[key], callee, callee.row),
  });
  /** @param {string} title @param {"mean" | "p99" | "max"} key @returns {Column} */
  const spread = (title, key) => ({
    title,
    key: ({ row }) => row.spread?.[key] ?? -1,
    cell: (callee) => statistic(callee, key),
  });
  return [
    {
      title: "Calls",
      style: "wide",
      key: ({ row }) => row.calls,
      cell: ({ row }) => commas(row.calls),
    },
    sum("Self", "self"),
    {
      title: "% of layer",
      style: "share",
      key: ({ row }) => row.self,
      cell: ({ row, layer, instant, timing }) =>
        el(
          "div",
          { class: `meter ${layer}` },
          el("span", {}, instant || timing === COUNTED ? "–" : percent(row.self, whole)),
          el("div", {}, el("i", { style: `width: ${(100 * row.self) / (whole || 1)}%` })),
        ),
    },
    sum("Total", "total"),
    spread("Mean", "mean"),
    spread("p99", "p99"),
    spread("Max", "max"),
  ];
}

function skippedCard() {
  const lines = summary.skipped.map((line) => el("p", { class: "name" }, line));
  const heading = el("h2", {}, "Not traced", dim("their time is in their callers'"));
  return lines.length > 0 && el("div", { class: "card" }, heading, ...lines);
}

/** @returns {import("page/state.js").View} */
export function makeTables() {
  /** @type {Table<import("page/functions.js").Listed>[]} */
  const tables = [];
  const cards = LAYERS.map((layer, index) => {
    const { recorded, shown, ns } = summary.layers[index];
    const rows = listed.filter((callee) => callee.layer === layer);
    const summed = threads.length > 1 ? `, summed over ${countOf(threads.length, "thread")}` : "";
    const share = `${duration(ns)}, ${percent(ns, summary.wall_ns)} of the time${summed}`;
    const counted = rows.some((callee) => callee.timing === COUNTED);
    const remark = counted
      ? "not timed"
      : rows.length > 0
        ? share
        : recorded
          ? "no calls"
          : "not recorded";
    const table =
      rows.length > 0 ? new Table(rows, columns(ns), counted ? "Calls" : "Self") : undefined;
    if (table) tables.push(table);
    const heading = el("h2", {}, dot(layer), layer, dim(remark));
    return shown && el("div", { class: "card", "data-layer": layer }, heading, table?.element);
  });
  const marks = el("p", { class: "dim" }, MARKS.join("  ·  "));
  const element = el("section", { class: "sheet" }, ...cards, skippedCard(), marks);
  return {
    element,
    update: () => tables.forEach((table) => table.update()),
    press(key) {
      if (key !== "ArrowDown") return false;
      /** @type {HTMLElement | null} */ (element.querySelector("tbody tr"))?.focus();
      return true;
    },
  };
}
