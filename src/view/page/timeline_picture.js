// Draws the timeline. The work of a frame depends on its pixels, and not on the number of calls:
// all the calls that share a pixel are one stroke, as strong as the part of it that they fill.
import { clamp, shadeOf } from "page/canvas.js";
import { COUNTED, callText, countOf, duration, moment } from "page/format.js";
import { BLOCKED, callees } from "page/functions.js";
import { firstAbove } from "page/lanes.js";
import { state } from "page/state.js";
import { slowCalls, summary } from "page/summary.js";

/** @typedef {import("page/lanes.js").Row} Row */
/** @typedef {import("page/lanes.js").Lane} Lane */

export const [MAP, HEAD, LANE_HEAD, ROW, LANE_GAP] = [30, 56, 34, 20, 10];
const MOST_ARROWS = 400;

export class Picture {
  /** @param {import("page/canvas.js").Surface} surface @param {import("page/lanes.js").Lanes} data */
  constructor(surface, data) {
    this.surface = surface;
    this.data = data;
    /** The callees that the search or the choice marks. @type {Uint8Array | undefined} */
    this.marked = undefined;
    /** The times that have every call. */
    this.exact =
      data.step > 0 ? data.closeUps : (summary.kept ?? [[summary.from_ns, summary.to_ns]]);
  }

  get nsPerPixel() {
    return (this.surface.to - this.surface.from) / this.surface.width;
  }

  /** Kept near the canvas, since a call may be a billion pixels wide. @param {number} time */
  xOf(time) {
    return clamp((time - this.surface.from) / this.nsPerPixel, -2, this.surface.width + 2);
  }

  /** @param {number} x */
  timeOf(x) {
    return this.surface.from + x * this.nsPerPixel;
  }

  /** @param {number} time */
  mapXOf(time) {
    return (this.surface.width * (time - summary.from_ns)) / (summary.to_ns - summary.from_ns || 1);
  }

  /** @param {Lane} lane */
  yOf(lane) {
    return HEAD + lane.top - this.surface.element.scrollTop;
  }

  /**
   * @param {Row} row
   * @param {(at: number, x: number, width: number) => void} wide
   * @param {(at: number, x: number, filled: number) => void} narrow Gets a typical one of the pixel.
   */
  sweep(row, wide, narrow) {
    const { nsPerPixel } = this;
    const { from, to } = this.surface;
    for (let at = firstAbove(row.end, from - 1e-3); at < row.size && row.start[at] <= to;) {
      const x = this.xOf(row.start[at]);
      if (row.end[at] - row.start[at] >= nsPerPixel) {
        wide(at, x, this.xOf(row.end[at]) - x);
        at++;
        continue;
      }
      const pixel = Math.floor(x);
      let next = firstAbove(row.start, this.timeOf(pixel + 1), at + 1);
      if (next > at + 1 && row.end[next - 1] - row.start[next - 1] >= nsPerPixel) next--;
      const [before, after] = [row.covered[at], row.covered[next]];
      const typical = firstAbove(row.covered, (before + after) / 2, at + 1, next) - 1;
      narrow(typical, pixel, Math.min((after - before) / nsPerPixel, 1));
      at = next;
    }
  }

  /** @param {Row} row @param {number} y @param {boolean} isFaint */
  drawCalls(row, y, isFaint) {
    const { surface } = this;
    const colourOf = (/** @type {number} */ id) =>
      callees[id].kind === BLOCKED ? "idle" : callees[id].layer;
    this.sweep(
      row,
      (at, x, width) => {
        const id = row.callee[at];
        const oddity = row.oddity[at];
        const name =
          callees[id].name + (oddity && width > 120 ? this.data.textOf(oddity.text) : "");
        const untimed = oddity?.untimed || callees[id].timing === COUNTED;
        const remark = () => (untimed ? "" : callText(row.took[at], callees[id]));
        const alpha = isFaint ? 0.2 : untimed ? 0.55 : shadeOf(id);
        const left = Math.max(x, 0);
        surface.frame(
          { colour: colourOf(id), name, remark, alpha },
          left,
          y,
          width + x - left,
          ROW - 1,
        );
      },
      (at, x, filled) => {
        const id = row.callee[at];
        const alpha = isFaint ? 0.15 : callees[id].instant ? 0.9 : 0.4 + 0.6 * filled;
        surface.fill(colourOf(id), x, y, 1, ROW - 1, alpha);
      },
    );
  }

  /** @param {Row} row @param {number} y */
  drawRow(row, y) {
    this.drawCalls(row, y, state.search !== "");
    if (!this.marked) return;
    const part = row.only(this.marked);
    if (state.search) return this.drawCalls(part, y, false);
    const underline = (/** @type {number} */ x, width = 1) =>
      this.surface.fill("ink", x, y + ROW - 4, width, 3);
    this.sweep(
      part,
      (_, x, width) =>
        width > 8 ? this.surface.outline("ink", x, y, width - 1, ROW - 1) : underline(x, width),
      (_, x) => underline(x),
    );
  }

  /** @param {Lane} lane @param {number} y */
  drawLane({ thread, rows, offCpu, shown }, y) {
    const { surface } = this;
    const hidden = rows.length - shown;
    const name = `${hidden > 0 ? "▸" : "▾"} ${thread.name}`;
    const folded = hidden > 0 ? `, ${countOf(hidden, "deeper row")} folded` : "";
    const ids = `${thread.tid}${thread.pid === thread.tid ? "" : ` of ${thread.pid}`}${folded}`;
    surface.fill("line", 0, y, surface.width, 1);
    surface.write("ink", name, 8, y + 13);
    surface.write("dim", ids, 8 + (name.length + 1) * surface.letter, y + 13);

    // The strip is dark while the thread has a CPU.
    const strip = y + LANE_HEAD - 9;
    const isKnown = summary.layers[3].recorded && summary.layers[3].shown;
    for (const [start, end] of summary.kept ?? [[thread.start, thread.end]]) {
      const [left, right] = [
        this.xOf(Math.max(start, thread.start)),
        this.xOf(Math.min(end, thread.end)),
      ];
      if (right > left) surface.fill(isKnown ? "running" : "line", left, strip, right - left, 5);
    }
    const colourOf = (/** @type {number} */ at) =>
      callees[offCpu.callee[at]].kind === BLOCKED ? "idle" : "syscall";
    this.sweep(
      offCpu,
      (at, x, width) => surface.fill(colourOf(at), x, strip, width, 5),
      (at, x, filled) => surface.fill(colourOf(at), x, strip, 1, 5, filled),
    );

    const first = Math.max(Math.floor((HEAD - y - LANE_HEAD) / ROW), 0);
    for (
      let depth = first;
      depth < shown && y + LANE_HEAD + depth * ROW < surface.height;
      depth++
    ) {
      this.drawRow(rows[depth], y + LANE_HEAD + depth * ROW);
    }
  }

  /** Hatches the times in view that lie outside these. @param {number[][]} times */
  hatchAround(times) {
    const { context, width, height } = this.surface;
    context.save();
    context.beginPath();
    let left = 0;
    for (const [start, end] of [...times, [Infinity, Infinity]]) {
      if (this.xOf(start) > left) context.rect(left, HEAD, this.xOf(start) - left, height);
      left = this.xOf(end);
    }
    context.clip();
    context.beginPath();
    for (let x = -height; x < width; x += 9) {
      context.moveTo(x, height);
      context.lineTo(x + height, 0);
    }
    context.strokeStyle = this.surface.colour("line");
    context.stroke();
    context.restore();
  }

  /** @param {import("page/lanes.js").Point} point */
  pointY({ lane, depth }) {
    const own = this.data.lanes[lane];
    return this.yOf(own) + LANE_HEAD + (depth < own.shown ? (depth + 0.5) * ROW : -6);
  }

  /** Returns false if there are too many to tell apart. */
  drawArrows() {
    const { context, from, to } = this.surface;
    const arrows = this.data.arrows.filter(
      (arrow) => arrow.to.time >= from && arrow.from.time <= to,
    );
    if (arrows.length > MOST_ARROWS) return false;
    context.strokeStyle = context.fillStyle = this.surface.colour("ink");
    context.lineWidth = 1.25;
    context.globalAlpha = arrows.length > 40 ? 0.45 : 0.9;
    for (const arrow of arrows) {
      const [x0, y0] = [this.xOf(arrow.from.time), this.pointY(arrow.from)];
      const [x1, y1] = [this.xOf(arrow.to.time), this.pointY(arrow.to)];
      const angle = Math.atan2(y1 - y0, x1 - x0);
      context.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
      context.beginPath();
      context.arc(x0, y0, 2.5, 0, 2 * Math.PI);
      context.moveTo(x1, y1);
      for (const turn of [-0.4, 0.4])
        context.lineTo(x1 - 9 * Math.cos(angle + turn), y1 - 9 * Math.sin(angle + turn));
      context.fill();
    }
    context.globalAlpha = 1;
    return true;
  }

  /** The round times in view, and the step between them. */
  ticks() {
    const least = Math.max(150 * this.nsPerPixel, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    const first = Math.ceil(this.surface.from / step);
    const length = Math.max(Math.floor(this.surface.to / step) - first + 1, 0);
    return { step, times: Array.from({ length }, (_, index) => (first + index) * step) };
  }

  /** The whole run, with what has every call, the slow calls, and the part that is in view. */
  drawMap() {
    const { surface } = this;
    const { context, width } = surface;
    surface.fill("ground", 0, 0, width, MAP);
    surface.fill("idle", 0, MAP - 9, width, 4);
    for (const [start, end] of this.exact) {
      surface.fill(
        "accent",
        this.mapXOf(start),
        MAP - 9,
        Math.max(this.mapXOf(end) - this.mapXOf(start), 1.5),
        4,
      );
    }
    const left = clamp(this.mapXOf(surface.from), 0, width - 4);
    const size = Math.max(Math.min(this.mapXOf(surface.to), width) - left, 4);
    surface.fill("accent", left, 0, size, MAP, 0.14);
    for (const x of [left, left + size - 1]) surface.fill("accent", x, 0, 1, MAP);
    for (const { call } of slowCalls) {
      context.fillStyle = surface.colour(call === state.call ? "ink" : "syscall");
      context.fill(new Path2D(`M${this.mapXOf(call.start)} ${MAP - 12}l-5 -9h10z`));
    }
  }

  drawMarkedCall() {
    const { call } = state;
    const { surface } = this;
    if (!call || call.end < surface.from || call.start > surface.to) return;
    const [left, right] = [this.xOf(call.start), this.xOf(call.end)];
    surface.fill("accent", left, HEAD, right - left, surface.height, 0.06);
    for (const x of [left, right]) surface.fill("accent", x - 0.5, HEAD, 1, surface.height, 0.7);
    surface.fill("accent", left, HEAD - 3, Math.max(right - left, 1), 3);
  }

  /** Returns whether it drew the wake-ups. */
  draw() {
    const { surface, data } = this;
    const { step, times } = this.ticks();
    // From afar, a summary looks as the whole would.
    if (data.step > this.nsPerPixel) this.hatchAround(data.closeUps);
    else if (summary.kept) this.hatchAround(summary.kept);
    for (const time of times)
      surface.fill("line", Math.round(this.xOf(time)), HEAD, 1, surface.height, 0.6);
    for (const lane of data.lanes) {
      const y = this.yOf(lane);
      if (y < surface.height && y + LANE_HEAD + lane.shown * ROW > HEAD) this.drawLane(lane, y);
    }
    const hasArrows = this.drawArrows();
    surface.fill("card", 0, 0, surface.width, HEAD);
    surface.fill("line", 0, HEAD, surface.width, 1);
    for (const time of times) {
      surface.fill("line", Math.round(this.xOf(time)), MAP + 6, 1, HEAD - MAP - 6);
      surface.write(
        "dim",
        time === 0 ? duration(0) : moment(time, step),
        this.xOf(time) + 5,
        (MAP + HEAD) / 2,
      );
    }
    this.drawMarkedCall();
    this.drawMap();
    return hasArrows;
  }
}
