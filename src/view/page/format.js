// Numbers, as the text commands write them.
import { summary } from "page/summary.js";

const grouping = new Intl.NumberFormat("en-US");

/** @param {number} number */
export const commas = (number) => grouping.format(number);

/** @param {number} number @param {string} noun */
export const countOf = (number, noun) => `${commas(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => (whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "–");

/** @param {number} ns */
export function duration(ns) {
  if (ns < 999.5) return `${Math.round(ns)} ns`;
  const [value, unit] =
    ns < 999.5e3 ? [ns / 1e3, "µs"] : ns < 999.5e6 ? [ns / 1e6, "ms"] : [ns / 1e9, "s"];
  return `${value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${unit}`;
}

/** @param {number} ns */
export const resolved = (ns) =>
  ns < summary.resolution_ns ? `<${duration(summary.resolution_ns)}` : duration(ns);

/** With its sign, so that it does not depend on a colour. @param {number} ns */
export const change = (ns) => `${ns < 0 ? "−" : "+"}${duration(Math.abs(ns))}`;

/** A point in time, with the digits to tell it from one a `step` away.
 * @param {number} ns @param {number} step */
export function moment(ns, step) {
  const size = Math.max(ns, step);
  const [scale, unit] = size >= 1e9 ? [1e9, "s"] : size >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const digits = Math.max(0, Math.ceil(Math.log10(scale / Math.max(step, 1)) - 1e-9));
  return `${(ns / scale).toFixed(digits)} ${unit}`;
}

export const MARKS = [
  "Σ summed over threads, so not wall time",
  "~ less for each call than the clock's step, so an estimate",
  "≈ estimated from a sample of the calls",
  "? some calls were not timed, and their time is in the callers'",
];
const SAMPLED = 1;
export const COUNTED = 2;

/** The time of one call.
 * @param {number} ns
 * @param {{timing: number}} callee */
export const callText = (ns, callee) =>
  (callee.timing === SAMPLED && ns >= summary.resolution_ns ? "≈" : "") + resolved(ns);

/** A sum of calls' times, with the marks above.
 * @param {number} ns
 * @param {{instant: boolean, timing: number}} callee
 * @param {{calls: number, untimed: number, threads?: number}} sum */
export function sumText(ns, callee, sum) {
  if (callee.instant) return "–";
  const sigma = (sum.threads ?? 0) > 1 ? "Σ" : "";
  if (sum.untimed > 0) return ns === 0 ? "?" : `${sigma}${duration(ns)}?`;
  if (ns < summary.resolution_ns) return resolved(ns);
  if (callee.timing === SAMPLED) return `${sigma}≈${duration(ns)}`;
  return `${sigma}${ns / sum.calls < summary.resolution_ns ? "~" : ""}${duration(ns)}`;
}

/** @param {import("page/functions.js").Listed} callee
 * @param {"mean" | "min" | "p50" | "p99" | "p999" | "max"} key */
export function statistic({ instant, timing, row }, key) {
  if (instant) return "–";
  if (timing === SAMPLED && key === "max") return "?";
  return row.spread ? callText(row.spread[key], { timing }) : row.untimed > 0 ? "?" : "–";
}

/** @param {string} text */
export const shellWord = (text) =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
