// The timeline: how it moves, what a pointer finds on it, and what it says of its own detail.
import { Surface, clamp } from "page/canvas.js";
import { dim, el, hideTip, legend, nameOf, showTip } from "page/dom.js";
import { COUNTED, callText, commas, duration, moment } from "page/format.js";
import { callees } from "page/functions.js";
import { calleeSet, firstAbove, readLanes } from "page/lanes.js";
import { change, choose, matches, showCall, state } from "page/state.js";
import { slowCalls, summary } from "page/summary.js";
import { HEAD, LANE_GAP, LANE_HEAD, MAP, Picture, ROW } from "page/timeline_picture.js";

const NARROWEST_NS = 40;
const KEY = [
  { colour: "running", label: "on CPU" },
  { colour: "idle", label: "blocked" },
  { colour: "syscall", label: "preempted" },
];

export class Timeline {
  constructor() {
    this.data = readLanes();
    this.surface = new Surface("Timeline of each thread's calls", () => this.draw());
    this.picture = new Picture(this.surface, this.data);
    this.markedFor = "";
    /** @type {{x: number, y: number, onMap: boolean, moved: boolean} | undefined} */
    this.drag = undefined;
    this.range = dim();
    this.status = el("p", { class: "status" });
    /** @param {string} label @param {string} key @param {string} title */
    const button = (label, key, title) =>
      el("button", { title: `${title} (${key})`, click: () => this.press(key) }, label);
    const bar = el(
      "div",
      { class: "bar" },
      button("+", "w", "Zoom in"),
      button("−", "s", "Zoom out"),
      button("Whole run", "0", "Show all"),
      this.range,
      el("span", { class: "dim hint" }, "Scroll to zoom, drag to move"),
      legend(KEY),
    );
    this.element = el("section", { class: "drawing" }, bar, this.surface.element, this.status);

    const { canvas } = this.surface;
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.clientX, y: event.clientY, onMap: event.offsetY < MAP, moved: false };
    });
    canvas.addEventListener("pointermove", (event) =>
      this.drag ? this.dragTo(event) : this.describe(event),
    );
    canvas.addEventListener("pointercancel", () => (this.drag = undefined));
    canvas.addEventListener("pointerup", (event) => {
      if (this.drag?.moved === false) this.click(event);
      this.drag = undefined;
    });
    this.fold();
    // What a reduced trace has kept may be the last second of a day.
    const [first, last] = [summary.kept?.at(0)?.[0], summary.kept?.at(-1)?.[1]];
    this.surface.jumpTo(...this.bounded(first ?? -Infinity, last ?? Infinity));
  }

  /** Shares the height among the threads. */
  fold() {
    const { lanes } = this.data;
    const most = lanes.length === 1 ? Infinity : Math.max(Math.ceil(48 / lanes.length), 4);
    for (const lane of lanes) lane.shown = Math.min(lane.rows.length, most);
    this.layOut();
  }

  layOut() {
    let top = 0;
    for (const lane of this.data.lanes)
      [lane.top, top] = [top, top + LANE_HEAD + lane.shown * ROW + LANE_GAP];
    this.surface.setDrawingHeight(HEAD + top);
    this.surface.redraw();
  }

  /** The nearest range that may be shown. @param {number} from @param {number} to @returns {[number, number]} */
  bounded(from, to) {
    const whole = Math.max(summary.to_ns - summary.from_ns, NARROWEST_NS);
    const size = clamp(to - from, NARROWEST_NS, whole);
    const start =
      size === whole
        ? summary.from_ns
        : clamp((from + to - size) / 2, summary.from_ns, summary.to_ns - size);
    return [start, start + size];
  }

  /** @param {number} factor @param {number} pivot The part of the width that stays in place. @param {number} shift In widths. */
  moved(factor, pivot, shift) {
    const { from, to } = this.surface.glide ?? this.surface;
    const size = Math.max((to - from) * factor, NARROWEST_NS);
    const start = from + (to - from) * (pivot + shift) - size * pivot;
    return this.bounded(start, start + size);
  }

  /** @param {import("page/state.js").Place} place */
  goTo({ start, end, lane }) {
    const margin = Math.max((end - start) * 0.2, 100);
    this.surface.glideTo(...this.bounded(start - margin, end + margin));
    if (lane === undefined) return;
    const own = this.data.lanes[lane];
    own.shown = own.rows.length;
    this.layOut();
    const holds = (/** @type {import("page/lanes.js").Row} */ row) => {
      const at = firstAbove(row.start, start) - 1;
      return row.callee[at] === state.chosen && row.start[at] === start;
    };
    const y = own.top + Math.max(own.rows.findIndex(holds) - 8, 0) * ROW;
    const { element } = this.surface;
    if (y < element.scrollTop || y > element.scrollTop + element.clientHeight / 2)
      element.scrollTop = y;
  }

  update() {
    const markedFor = state.search ? `/${state.search}` : `${state.chosen}`;
    if (markedFor !== this.markedFor) {
      const wanted = calleeSet((callee) =>
        state.search ? matches(callee) : callee.id === state.chosen,
      );
      [this.markedFor, this.picture.marked] = [markedFor, markedFor === "0" ? undefined : wanted];
    }
    if (state.goal) this.goTo(state.goal);
    state.goal = undefined;
    this.surface.redraw();
  }

  /** What is and is not drawn of the time in view. @returns {import("page/dom.js").Child[]} */
  detail() {
    const { step, depthLimit } = this.data;
    const [from, to] = [Math.floor(this.surface.from), Math.ceil(this.surface.to)];
    const deep = depthLimit > 0 && ` Calls more than ${commas(depthLimit)} deep are not drawn.`;
    const covers = (/** @type {number[][]} */ times) =>
      times.some(([start, end]) => start <= from + 1 && Math.min(to - 1, summary.to_ns) <= end);
    const isKept = !summary.kept || covers(summary.kept);
    if (isKept && covers(this.picture.exact))
      return [el("b", {}, "Every call"), " of this time is here.", deep];
    const reduced = [
      el("b", {}, "Reduced."),
      " The recording kept no events of the hatched times. ",
    ];
    const command = `sonde view${summary.arguments} --from ${from}ns --to ${to}ns`;
    const summarised = [
      el("b", {}, "Summarised"),
      ` outside the times marked blue above: every call over ${duration(step)}, and a sample of the rest. `,
      ...(isKept ? ["For every call: ", el("code", {}, command)] : []),
    ];
    return [...(isKept ? [] : reduced), ...(step > 0 ? summarised : []), deep];
  }

  draw() {
    const hasArrows = this.picture.draw();
    this.range.textContent = `${duration(this.surface.to - this.surface.from)} in view`;
    const status = el("span", {}, ...this.detail(), !hasArrows && " Zoom in for wake-up arrows.");
    if (status.textContent !== this.status.textContent) this.status.replaceChildren(status);
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    if (event.altKey) return;
    event.preventDefault();
    hideTip();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const { width } = this.surface;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.surface.jumpTo(...this.moved(1, 0, ((event.deltaX || event.deltaY) * unit) / width));
    } else {
      const factor = Math.exp(event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003));
      this.surface.glideTo(...this.moved(factor, event.offsetX / width, 0));
    }
  }

  /** @param {PointerEvent} event */
  dragTo(event) {
    const { drag, surface } = this;
    if (!drag || (!drag.moved && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) < 4))
      return;
    hideTip();
    if (drag.onMap) {
      this.centreOn(event.offsetX);
    } else {
      surface.jumpTo(...this.moved(1, 0, (drag.x - event.clientX) / surface.width));
      surface.element.scrollTop += drag.y - event.clientY;
    }
    Object.assign(drag, { x: event.clientX, y: event.clientY, moved: true });
  }

  /** @param {number} x On the map. */
  centreOn(x) {
    const { from, to, width } = this.surface;
    const time = summary.from_ns + ((summary.to_ns - summary.from_ns) * x) / width;
    this.surface.jumpTo(...this.bounded(time - (to - from) / 2, time + (to - from) / 2));
  }

  /** @param {MouseEvent} event */
  find({ offsetX, offsetY }) {
    const { picture } = this;
    if (offsetY < HEAD) {
      return {
        slow: slowCalls.find(
          ({ call }) => offsetY < MAP && Math.abs(picture.mapXOf(call.start) - offsetX) < 6,
        ),
      };
    }
    const lane = this.data.lanes.findLast((each) => picture.yOf(each) <= offsetY);
    if (!lane) return {};
    const y = offsetY - picture.yOf(lane) - LANE_HEAD;
    if (y < -11) return { head: lane };
    const row =
      y < 0 ? lane.offCpu : y < lane.shown * ROW ? lane.rows[Math.floor(y / ROW)] : undefined;
    if (!row) return {};
    // The call at that time, or else one within two pixels.
    const time = picture.timeOf(offsetX);
    const next = firstAbove(row.end, time);
    const gap = (/** @type {number} */ at) => Math.max(row.start[at] - time, time - row.end[at]);
    const at = [next, next - 1]
      .sort((a, b) => gap(a) - gap(b) || 0)
      .find((each) => gap(each) <= 2 * picture.nsPerPixel);
    return at === undefined ? {} : { span: { row, at, lane: this.data.lanes.indexOf(lane) } };
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const { slow, head, span } = this.find(event);
    this.surface.canvas.style.cursor = slow || head || span ? "pointer" : "grab";
    if (slow) {
      const cause = slow.call.causes?.[0];
      showTip(event, [
        nameOf(callees[slow.callee]),
        duration(slow.call.took),
        cause && dim(`${cause.kind}: ${cause.where}`),
      ]);
    } else if (span) {
      const { row, at } = span;
      const [callee, oddity] = [callees[row.callee[at]], row.oddity[at]];
      const length = row.end[at] - row.start[at];
      const untimed = oddity?.untimed || callee.timing === COUNTED;
      const took = untimed
        ? "Its time is unknown"
        : callText(callee.id === 0 ? length : row.took[at], callee);
      const cost = length - row.took[at];
      showTip(event, [
        nameOf({ ...callee, name: callee.name + this.data.textOf(oddity?.text ?? 0) }),
        `${callee.instant ? "At" : `${took}, from`} ${moment(row.start[at], 1)}`,
        !untimed && cost > length / 20 && dim(`and ${duration(cost)} of sonde's own`),
      ]);
    } else {
      hideTip();
    }
  }

  /** A call is chosen by one click, and zoomed to by the next. @param {PointerEvent} event */
  click(event) {
    const { slow, head, span } = this.find(event);
    if (slow) {
      showCall(slow.callee, slow.call);
    } else if (head) {
      head.shown = head.shown < head.rows.length ? head.rows.length : 0;
      this.layOut();
    } else if (span) {
      const { row, at, lane } = span;
      if (row.callee[at] === state.chosen)
        this.goTo({ start: row.start[at], end: row.end[at], lane });
      else choose(row.callee[at]);
    } else if (event.offsetY < MAP) {
      this.centreOn(event.offsetX);
    }
  }

  /** To the next or previous call that is marked. @param {number} way */
  step(way) {
    const { marked } = this.picture;
    const now = state.call?.start ?? (way > 0 ? this.surface.from : this.surface.to);
    const calls = this.data.lanes.flatMap(({ rows }, lane) =>
      rows.flatMap((whole) => {
        const row = marked && whole.only(marked);
        const at = !row
          ? -1
          : way > 0
            ? firstAbove(row.start, now)
            : firstAbove(row.start, now - 1) - 1;
        return row && at >= 0 && at < row.size
          ? [{ lane, start: row.start[at], end: row.end[at], took: row.took[at] }]
          : [];
      }),
    );
    const [call] = calls.sort((a, b) => way * (a.start - b.start));
    if (call) change({ call, goal: call });
  }

  /** @param {string} key */
  press(key) {
    const { surface, data } = this;
    const is = (/** @type {string[]} */ ...keys) => keys.includes(key);
    hideTip();
    if (is("w", "+", "=")) surface.glideTo(...this.moved(0.5, 0.5, 0));
    else if (is("s", "-")) surface.glideTo(...this.moved(2, 0.5, 0));
    else if (is("a", "ArrowLeft")) surface.glideTo(...this.moved(1, 0, -0.2));
    else if (is("d", "ArrowRight")) surface.glideTo(...this.moved(1, 0, 0.2));
    else if (is("ArrowUp", "ArrowDown"))
      surface.element.scrollTop += is("ArrowUp") ? -3 * ROW : 3 * ROW;
    else if (is("0")) surface.glideTo(...this.bounded(-Infinity, Infinity));
    else if (is(",", ".")) this.step(is(".") ? 1 : -1);
    else if (is("e")) {
      const isOpen = data.lanes.every((lane) => lane.shown === lane.rows.length);
      for (const lane of data.lanes) lane.shown = isOpen ? 0 : lane.rows.length;
      this.layOut();
    } else return false;
    return true;
  }
}
