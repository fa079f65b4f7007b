// What links the views: the one that is open, the chosen function and call, and the search.
import { callees } from "page/functions.js";

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => void} update Called while it is open, after each change of the state.
 * @property {(key: string) => boolean} [press] Returns whether the key meant something.
 */
/** @typedef {{start: number, end: number, lane?: number}} Place */

export const state = {
  view: "tables",
  chosen: 0,
  search: "",
  /** The call that the timeline marks. @type {import("page/summary.js").Call | undefined} */
  call: undefined,
  /** Where the timeline is to go next. @type {Place | undefined} */
  goal: undefined,
};

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

/** @param {Partial<typeof state>} changes */
export function change(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

/** @param {number} id */
export function choose(id) {
  if (id !== state.chosen && callees[id].row) change({ chosen: id, call: undefined });
}

/** @param {number} chosen @param {import("page/summary.js").Call} call */
export function showCall(chosen, call) {
  change({ view: "timeline", chosen, call, goal: call });
}

/** @param {{name: string}} callee */
export const matches = ({ name }) => name.toLowerCase().includes(state.search);
