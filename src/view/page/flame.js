// The flame graph: callers above their callees, each as wide as its time.
import { Surface, shadeOf } from "page/canvas.js";
import { dim, el, hideTip, legend, nameOf, showTip } from "page/dom.js";
import { duration, percent } from "page/format.js";
import { choose, matches, state } from "page/state.js";
import { LAYERS } from "page/summary.js";
import { callTree, diff, diffTree } from "page/trees.js";

/** @typedef {import("page/trees.js").Frame} Frame */

const [ROW, MARGIN] = [22, 12];
const BY_LAYER = LAYERS.map((colour) => ({ colour, label: colour }));
const BY_CHANGE = [
  { colour: "slower", label: "+ more time" },
  { colour: "faster", label: "− less time" },
  { colour: "idle", label: "noise" },
];

function modes() {
  const known = diff;
  return [
    { title: "Top down", key: BY_LAYER, read: () => callTree(false) },
    { title: "Inverted", key: BY_LAYER, read: () => callTree(true) },
    ...(known ? [false, true] : []).map((byOld) => ({
      title: byOld ? "Diff, old widths" : "Diff",
      key: BY_CHANGE,
      read: () => (known ? diffTree(known, byOld) : []),
    })),
  ];
}

export class Flame {
  constructor() {
    this.modes = modes();
    this.mode = 0;
    /** @type {Frame[]} */
    this.frames = [];
    /** The frame that the keys move. @type {Frame | undefined} */
    this.cursor = undefined;
    this.surface = new Surface("Flame graph", () => this.draw());
    this.buttons = this.modes.map(({ title }, index) =>
      el("button", { click: () => this.setMode(index) }, title),
    );
    this.found = dim();
    this.key = el("div");
    const all = el("button", { click: () => this.zoomTo(this.frames[0]) }, "Show all");
    const bar = el("div", { class: "bar" }, ...this.buttons, all, this.found, this.key);
    this.element = el("section", { class: "drawing" }, bar, this.surface.element);
    this.surface.canvas.addEventListener("pointermove", (event) =>
      this.describe(this.frameAt(event), event),
    );
    this.surface.canvas.addEventListener("click", (event) => this.pick(this.frameAt(event)));
    this.setMode(diff ? 2 : 0);
  }

  /** @param {number} mode */
  setMode(mode) {
    [this.mode, this.frames, this.cursor] = [mode, this.modes[mode].read(), undefined];
    this.buttons.forEach((button, index) =>
      button.setAttribute("aria-pressed", `${index === mode}`),
    );
    this.key.replaceWith((this.key = legend(this.modes[mode].key)));
    const depth = this.frames.reduce((most, frame) => Math.max(most, frame.depth), 0);
    this.surface.setDrawingHeight((depth + 1) * ROW + 2 * MARGIN);
    this.surface.jumpTo(0, this.frames[0].value || 1);
    this.update();
  }

  update() {
    const [root] = this.frames;
    const isMarked = (/** @type {Frame} */ { callee }) =>
      state.search ? matches(callee) : callee.id === state.chosen;
    let marked = 0;
    for (const open = [...root.children]; open.length > 0;) {
      const frame = /** @type {Frame} */ (open.pop());
      if (isMarked(frame)) marked += frame.value;
      else for (const child of frame.children) open.push(child);
    }
    const what = state.search ? "Matches:" : "Chosen:";
    this.found.textContent =
      state.search || state.chosen
        ? `${what} ${duration(marked)}, ${percent(marked, root.value)}`
        : "";
    this.surface.redraw();
  }

  /** @param {Frame} frame */
  boxOf(frame) {
    const { from, to, width, element } = this.surface;
    const scale = (width - 2 * MARGIN) / (to - from);
    const x = Math.max((frame.x - from) * scale, 0);
    const end = Math.min((frame.x + frame.value - from) * scale, width - 2 * MARGIN);
    return { x: MARGIN + x, y: MARGIN + frame.depth * ROW - element.scrollTop, width: end - x };
  }

  /** @param {(frame: Frame, box: {x: number, y: number, width: number}) => void} visit */
  eachVisible(visit) {
    for (const open = [this.frames[0]]; open.length > 0;) {
      const frame = /** @type {Frame} */ (open.pop());
      const box = this.boxOf(frame);
      if (box.width < 0.25 || box.y > this.surface.height) continue;
      if (box.y > -ROW) visit(frame, box);
      for (const child of frame.children) open.push(child);
    }
  }

  draw() {
    const { surface } = this;
    if (this.frames[0].value === 0)
      return surface.write("dim", "No call has a known time.", 20, 24);
    this.eachVisible((frame, { x, y, width }) => {
      const { callee, colour, remark } = frame;
      const alpha = state.search && !matches(callee) ? 0.2 : (frame.strength ?? shadeOf(callee.id));
      surface.frame({ colour, name: callee.name, remark, alpha }, x, y, width, ROW - 1);
      if (frame === this.cursor) surface.outline("accent", x - 1, y - 1, width + 1, ROW + 1);
      else if (callee.id > 0 && callee.id === state.chosen)
        surface.outline("ink", x, y, width - 1, ROW - 1);
    });
  }

  /** @param {MouseEvent} event @returns {Frame | undefined} */
  frameAt({ offsetX, offsetY }) {
    let found;
    this.eachVisible((frame, { x, y, width }) => {
      if (offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + ROW) found = frame;
    });
    return found;
  }

  /** @param {Frame | undefined} frame @param {{clientX: number, clientY: number}} at */
  describe(frame, at) {
    this.surface.canvas.style.cursor = frame ? "pointer" : "";
    if (frame) showTip(at, [nameOf(frame.callee), ...frame.tip()]);
    else hideTip();
  }

  /** @param {Frame} frame */
  zoomTo({ x, value }) {
    if (value > 0) this.surface.glideTo(x, x + value);
  }

  /** @param {Frame | undefined} frame */
  pick(frame) {
    if (!frame) return;
    this.cursor &&= frame;
    this.zoomTo(frame);
    choose(frame.callee.id);
  }

  /** @param {Frame} frame */
  moveCursor(frame) {
    const { surface } = this;
    this.cursor = frame;
    if (frame.x < surface.from || frame.x + frame.value > surface.to) this.zoomTo(frame);
    const top = this.boxOf(frame).y;
    surface.element.scrollTop +=
      Math.min(top - MARGIN, 0) + Math.max(top + 2 * ROW - surface.height, 0);
    const { x, y } = this.boxOf(frame);
    const corner = surface.canvas.getBoundingClientRect();
    this.describe(frame, {
      clientX: corner.x + Math.min(x, surface.width),
      clientY: corner.y + y + ROW / 2,
    });
    surface.redraw();
  }

  /** @param {string} key */
  press(key) {
    const frame = this.cursor ?? this.frames[0];
    const siblings = frame.parent?.children ?? [];
    /** @type {Record<string, Frame | undefined>} */
    const neighbours = {
      ArrowUp: frame.parent,
      ArrowDown: frame.children[0],
      ArrowLeft: siblings[siblings.indexOf(frame) - 1],
      ArrowRight: siblings[siblings.indexOf(frame) + 1],
    };
    if (key in neighbours) this.moveCursor(neighbours[key] ?? frame);
    else if (key === "Enter") this.pick(frame);
    else if (key === "i") this.setMode(this.mode === 1 ? 0 : 1);
    else if (key === "0") this.zoomTo(this.frames[0]);
    else return false;
    return true;
  }
}
