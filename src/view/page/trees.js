// What view/trees.cpp wrote, as frames to draw.
import { change, commas, countOf, duration, percent, resolved } from "page/format.js";
import { callees } from "page/functions.js";
import { LAYERS, summary } from "page/summary.js";
import { Unpacker, unpack } from "page/unpack.js";

/**
 * @typedef {object} Look
 * @property {{id: number, name: string, layer: string}} callee
 * @property {number} value Its width.
 * @property {string} colour
 * @property {number} [strength] Of that colour.
 * @property {() => string} remark
 * @property {() => string[]} tip
 */
/** @typedef {Look & {x: number, depth: number, parent?: Frame, children: Frame[]}} Frame */

/** @param {Look} look @param {Frame} [parent] @returns {Frame} */
function add(look, parent) {
  const frame = { ...look, x: 0, depth: parent ? parent.depth + 1 : 0, parent, children: [] };
  parent?.children.push(frame);
  return frame;
}

/** @param {string} name */
function makeRoot(name) {
  const remark = () => duration(root.value);
  /** @type {Frame} */
  const root = add({
    callee: { id: 0, name, layer: "idle" },
    value: 0,
    colour: "idle",
    remark,
    tip: () => [remark()],
  });
  return root;
}

/** @param {Frame[]} frames The root, and then parents before their children. */
function layOut(frames) {
  frames[0].value = frames[0].children.reduce((sum, child) => sum + child.value, 0);
  for (const { x, children } of frames) {
    let next = x;
    for (const child of children) [child.x, next] = [next, next + child.value];
  }
  return frames;
}

/** @param {boolean} inverted */
export function callTree(inverted) {
  const both = unpack("trees");
  const from = [both.part(), both.part()][inverted ? 1 : 0];
  const bySelf = inverted && !summary.rooted;
  const root = makeRoot(bySelf ? "all self time" : "all");
  const [frames, path] = [[root], [root]];
  while (!from.done) {
    const [depth, id, calls, total, self] = [
      from.number(),
      from.number(),
      from.number(),
      from.number(),
      from.number(),
    ];
    const value = bySelf ? self : total;
    const callee =
      id > 0
        ? callees[id]
        : { id, name: `(${commas(calls)} more, too light or deep)`, layer: "idle" };
    const tip = () => [
      `${resolved(value)}, ${percent(value, root.value)} of all`,
      id === 0
        ? ""
        : countOf(calls, "call") + (inverted ? " along this path" : `, self ${resolved(self)}`),
    ];
    const look = { callee, value, colour: callee.layer, remark: () => duration(value), tip };
    frames.push((path[depth + 1] = add(look, path[depth])));
  }
  return layOut(frames);
}

function readDiff() {
  const from = unpack("diff");
  const matches = from.list(() => {
    const [name, layer] = [from.text(), LAYERS[from.number()]];
    const id = from.list(() => from.number()).find((each) => callees[each].row) ?? 0;
    return { id, name, layer, status: "noise", callsChanged: false };
  });
  const figures = () => ({ calls: from.number(), total: from.number(), self: from.number() });
  const rows = from.list(() =>
    Object.assign(matches[from.number()], {
      status: from.text(),
      reason: from.text(),
      callsChanged: from.flag(),
      effect: from.number() - from.number(),
      before: figures(),
      after: figures(),
    }),
  );
  return { matches, rows, nodes: from.part().bytes };
}

export const diff = summary.older === undefined ? undefined : readDiff();
/** @typedef {ReturnType<typeof readDiff>} Diff */

/** A frame is coloured only if `sonde diff` takes the change for more than noise.
 * @param {Diff} known @param {boolean} byOld Whose times give the widths. */
export function diffTree({ matches, nodes }, byOld) {
  const frames = [makeRoot(byOld ? "all of the old trace" : "all of the new trace")];
  for (const from = new Unpacker(nodes); !from.done;) {
    const [parent, callee, callsChanged] = [
      frames[from.number()],
      matches[from.number()],
      from.flag(),
    ];
    const [oldCalls, before, newCalls, after] = [
      from.number(),
      from.number(),
      from.number(),
      from.number(),
    ];
    const isReal =
      callee.status !== "not_compared" &&
      (callsChanged || callee.status !== "noise") &&
      after !== before;
    const growth = (after - before) / Math.max(before, after, 1);
    const look = {
      callee,
      value: byOld ? before : after,
      colour: !isReal ? "idle" : growth > 0 ? "slower" : "faster",
      strength: isReal ? Math.min(0.4 + 1.2 * Math.abs(growth), 1) : 1,
      remark: () => (isReal ? change(after - before) : ""),
      tip: () => [
        `${duration(before)} → ${duration(after)}: ${change(after - before)}${isReal ? "" : ", within the noise"}`,
        `${commas(oldCalls)} → ${countOf(newCalls, "call")}`,
      ],
    };
    frames.push(add(look, parent));
  }
  for (const frame of frames) frame.children.sort((a, b) => b.value - a.value);
  return layOut(frames);
}
