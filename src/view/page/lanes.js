// What view/timeline.cpp wrote: for each thread, a row of calls for each depth. The calls of a row
// never overlap, so a binary search finds those in view, however many there are.
import { BLOCKED, PREEMPTED, WAKE_UP, callees } from "page/functions.js";
import { threads } from "page/summary.js";
import { unpack } from "page/unpack.js";

/** The first index from `low` on whose value is above `limit`.
 * @param {ArrayLike<number>} sorted @param {number} limit */
export function firstAbove(sorted, limit, low = 0, high = sorted.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] > limit) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @typedef {{text: number, untimed: boolean, otherTid: number, delay: number}} Oddity */

export class Row {
  /** @param {number} size */
  constructor(size) {
    this.size = size;
    this.start = new Float64Array(size);
    this.end = new Float64Array(size);
    /** As reports have it: without the probes and the tracer's pauses. */
    this.took = new Float64Array(size);
    this.callee = new Uint32Array(size);
    /** The time that all calls before each stand for. A sampled one stands for a whole step. */
    this.covered = new Float64Array(size + 1);
    /** @type {(Oddity | undefined)[]} */
    this.oddity = [];
    /** @type {{wanted: Uint8Array, row: Row} | undefined} */
    this.lastPart = undefined;
  }

  /** @param {[Row, number][]} calls In order. */
  static of(calls) {
    const part = new Row(calls.length);
    calls.forEach(([row, at], index) => {
      part.start[index] = row.start[at];
      part.end[index] = row.end[at];
      part.took[index] = row.took[at];
      part.callee[index] = row.callee[at];
      part.covered[index + 1] = part.covered[index] + row.covered[at + 1] - row.covered[at];
      if (row.oddity[at]) part.oddity[index] = row.oddity[at];
    });
    return part;
  }

  /** @param {Uint8Array} wanted By callee. @returns {[Row, number][]} */
  find(wanted) {
    /** @type {[Row, number][]} */
    const found = [];
    for (let at = 0; at < this.size; at++) if (wanted[this.callee[at]]) found.push([this, at]);
    return found;
  }

  /** @param {Uint8Array} wanted By callee. */
  only(wanted) {
    if (this.lastPart?.wanted !== wanted)
      this.lastPart = { wanted, row: Row.of(this.find(wanted)) };
    return this.lastPart.row;
  }
}

/** @param {(callee: import("page/functions.js").Callee) => boolean} isWanted */
export const calleeSet = (isWanted) => Uint8Array.from(callees, (callee) => +isWanted(callee));

/** @param {import("page/unpack.js").Unpacker} from @param {number} step @param {number[]} edges */
function readRow(from, step, edges) {
  const row = new Row(from.number());
  let [reached, edge] = [0, 0];
  for (let at = 0; at < row.size; at++) {
    const start = (row.start[at] = reached + from.number());
    const length = from.number();
    reached = row.end[at] = start + length;
    row.took[at] = length - from.number();
    const code = from.number();
    row.callee[at] = code >>> 1;
    if (code & 1) {
      row.oddity[at] = {
        text: from.number(),
        untimed: from.flag(),
        otherTid: from.number(),
        delay: from.number(),
      };
    }
    while (edge < edges.length && edges[edge] < start) edge++;
    row.covered[at + 1] = row.covered[at] + (edge % 2 === 1 ? length : Math.max(length, step));
  }
  return row;
}

/** @typedef {{lane: number, depth: number, time: number}} Point */
/** @typedef {{from: Point, to: Point}} Arrow */

/** From each wake-up to the end of the wait that it ended. The waker's own event says when and
 * where; without that, the wait may know who it was.
 * @param {Row[][]} lanes */
function findArrows(lanes) {
  /** @type {Map<number, number[]>} */
  const byTid = new Map();
  threads.forEach(({ tid }, lane) => byTid.set(tid, [...(byTid.get(tid) ?? []), lane]));
  const laneOf = (/** @type {number} */ tid, /** @type {number} */ time) =>
    byTid.get(tid)?.find((lane) => threads[lane].start <= time && time <= threads[lane].end);
  /** @param {number} kind */
  const events = (kind) => {
    const wanted = calleeSet((callee) => callee.kind === kind);
    return lanes.map((rows, lane) =>
      rows
        .flatMap((row, depth) =>
          row.find(wanted).map(([, at]) => ({
            lane,
            depth,
            start: row.start[at],
            time: row.end[at],
            oddity: row.oddity[at],
          })),
        )
        .sort((a, b) => a.time - b.time),
    );
  };
  const waits = events(BLOCKED);
  const ends = waits.map((own) => own.map((wait) => wait.time));
  /** @type {Map<Point, Point>} */
  const wakers = new Map();
  for (const wait of waits.flat()) {
    const time = Math.max(wait.time - (wait.oddity?.delay ?? 0), wait.start);
    const lane = laneOf(wait.oddity?.otherTid ?? 0, time);
    if (lane !== undefined && lane !== wait.lane) wakers.set(wait, { lane, depth: 0, time });
  }
  for (const wakeUp of events(WAKE_UP).flat()) {
    const lane = laneOf(wakeUp.oddity?.otherTid ?? 0, wakeUp.time);
    if (lane === undefined || lane === wakeUp.lane) continue;
    const wait = waits[lane][firstAbove(ends[lane], wakeUp.time - 1)];
    if (wait && wait.start <= wakeUp.time) wakers.set(wait, wakeUp);
  }
  return [...wakers].map(([to, from]) => ({ from, to })).sort((a, b) => a.to.time - b.to.time);
}

export function readLanes() {
  const from = unpack("timeline");
  /** Every call that is at least this long is there; 0 if all are. */
  const step = from.number();
  const depthLimit = from.number();
  /** The times that have every call. */
  const closeUps = from.list(() => [from.number(), from.number()]);
  const edges = closeUps.flat();
  const rowsOfLanes = threads.map(() => from.list(() => readRow(from, step, edges)));
  const offCpu = calleeSet(({ kind }) => kind === BLOCKED || kind === PREEMPTED);
  const lanes = rowsOfLanes.map((rows, index) => {
    const waits = rows.flatMap((row) => row.find(offCpu));
    waits.sort(([a, i], [b, j]) => a.start[i] - b.start[j]);
    // `shown` is how many of its rows are unfolded, and `top` is its place in the drawing.
    return { thread: threads[index], rows, offCpu: Row.of(waits), shown: 0, top: 0 };
  });
  return {
    step,
    depthLimit,
    closeUps,
    lanes,
    arrows: findArrows(rowsOfLanes),
    textOf: from.texts(),
  };
}

/** @typedef {ReturnType<typeof readLanes>} Lanes */
/** @typedef {Lanes["lanes"][0]} Lane */
