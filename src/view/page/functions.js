// What view/functions.cpp wrote: every function, system call and kernel event.
import { LAYERS, summary } from "page/summary.js";
import { Unpacker, unpack } from "page/unpack.js";

export const BLOCKED = 1;
export const PREEMPTED = 2;
export const WAKE_UP = 3;

/** @param {Unpacker} from */
function readRow(from) {
  return {
    calls: from.number(),
    untimed: from.number(),
    threads: from.number(),
    total: from.number(),
    self: from.number(),
    spread: from.flag()
      ? {
          mean: from.number(),
          min: from.number(),
          p50: from.number(),
          p99: from.number(),
          p999: from.number(),
          max: from.number(),
        }
      : undefined,
    panel: from.part().bytes,
  };
}

/**
 * @typedef {ReturnType<typeof readRow>} Row
 * @typedef {object} Callee
 * @property {number} id
 * @property {string} name
 * @property {string} layer
 * @property {boolean} instant
 * @property {number} timing As trace::Timing.
 * @property {number} kind One of the three above, or 0.
 * @property {Row} [row] Unless the filters leave it out.
 */
/** @typedef {Callee & {row: Row}} Listed */

const packed = unpack("functions");
let count = 0;

/** By id. On the timeline, the first stands for the tracer. @type {Callee[]} */
export const callees = [
  { id: 0, name: "sonde's own pause", layer: "tracer", instant: false, timing: 0, kind: 0 },
  ...packed.list(() => ({
    id: ++count,
    name: packed.text(),
    layer: LAYERS[packed.number()],
    instant: packed.flag(),
    timing: packed.number(),
    kind: packed.number(),
    row: packed.flag() ? readRow(packed) : undefined,
  })),
];
const textOf = packed.texts();

export const listed = /** @type {Listed[]} */ (callees.filter((callee) => callee.row));

/** @param {Row} row */
export function panelOf(row) {
  const from = new Unpacker(row.panel);
  const relative = () => ({
    callee: callees[from.number()],
    calls: from.number(),
    untimed: from.number(),
    time: from.number(),
    remark: textOf(from.number()),
  });
  const edges = () => ({
    count: from.number(),
    list: from.list(() => ({
      callee: callees[from.number()],
      name: textOf(from.number()),
      layer: LAYERS[from.number()],
      state: textOf(from.number()),
      how: textOf(from.number()),
      calls: from.number(),
    })),
  });
  return {
    source: from.text(),
    layers: LAYERS.map(() => from.number()),
    parents: from.list(relative),
    children: from.list(relative),
    histogram: from.list(() => ({
      from: from.number(),
      below: from.number(),
      calls: from.number(),
    })),
    trend: from.list(() => ({
      start: summary.from_ns + from.number() * summary.bin_ns,
      calls: from.number(),
      mean: from.number(),
      max: from.number(),
    })),
    slowest: from.list(() => {
      const [lane, start] = [from.number(), from.number()];
      return { lane, start, end: start + from.number(), took: from.number(), pause: from.number() };
    }),
    staticCallers: edges(),
    staticCallees: edges(),
  };
}

/** @typedef {ReturnType<typeof panelOf>} Panel */
