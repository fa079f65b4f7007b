// What view/summary.cpp wrote. All times in the page are nanoseconds since the recording began.
import { dataText, unpack } from "page/unpack.js";

/**
 * @typedef {{kind: string, excess: number, where: string, party: string[]}} Cause
 * @typedef {object} Call
 * @property {number} lane
 * @property {number} start
 * @property {number} end
 * @property {number} took
 * @property {number} [pause] The part of `took` that is the tracer's.
 * @property {number} [number] As `sonde flow --call` takes it.
 * @property {boolean} [like_typical]
 * @property {boolean} [unfinished]
 * @property {Cause[]} [causes]
 */
/**
 * @typedef {object} Explained
 * @property {number} callee
 * @property {number} compared
 * @property {number} slow
 * @property {number} over
 * @property {number} p50
 * @property {Call[]} calls
 */
/**
 * @typedef {object} Summary
 * @property {string} command
 * @property {string} [older] The command of the trace to compare with.
 * @property {string} arguments That make a command read this trace and these threads.
 * @property {string} host
 * @property {string} cpu
 * @property {number} unix_time
 * @property {number} length_ns
 * @property {boolean} windowed
 * @property {number} from_ns
 * @property {number} to_ns
 * @property {number} bin_ns Of the durations over time.
 * @property {number} calls
 * @property {number} all_threads
 * @property {number} wall_ns
 * @property {number} outside_ns
 * @property {number} tracer_ns
 * @property {number} probes_ns
 * @property {boolean} raw
 * @property {number} probe_ns
 * @property {number} resolution_ns
 * @property {{recorded: boolean, shown: boolean, ns: number}[]} layers
 * @property {number[]} targets
 * @property {boolean} rooted
 * @property {boolean} complete
 * @property {number} lost_events
 * @property {number} found
 * @property {number} traced
 * @property {number} excluded
 * @property {string[]} skipped
 * @property {string[]} notes
 * @property {string} why_no_graph
 * @property {[number, number][]} [kept] The times whose events a reduced trace has.
 * @property {number} standing_out How many of `explained` are those of `sonde why`.
 * @property {Explained[]} explained
 */

/** @type {Summary} */
export const summary = JSON.parse(dataText("summary"));

export const LAYERS = ["user", "library", "syscall", "kernel"];

const packed = unpack("threads");
export const threads = packed.list(() => ({
  pid: packed.number(),
  tid: packed.number(),
  start: packed.number(),
  end: packed.number(),
  name: packed.text(),
}));

export const standingOut = summary.explained.slice(0, summary.standing_out);
/** Those of one function, with none twice. @param {number} id */
export const explainedCalls = (id) =>
  summary.explained
    .flatMap(({ callee, calls }) => (callee === id ? calls : []))
    .filter((call, index, all) => all.findIndex((other) => isSameCall(call, other)) === index);

/** @param {Call} a @param {Call} b */
export const isSameCall = (a, b) => a.lane === b.lane && a.start === b.start;

export const slowCalls = standingOut.flatMap(({ callee, calls }) =>
  calls.map((call) => ({ callee, call })),
);
