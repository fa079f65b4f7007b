// What the flame graph and the timeline draw on: a canvas as large as the window onto a drawing
// that may be far taller, and a range of that drawing's width which glides from place to place.
import { el, hideTip } from "page/dom.js";

const GLIDE_MS = 220;
const DARK_COLOURS = ["kernel"];

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export class Surface {
  /** @param {string} label @param {() => void} draw */
  constructor(label, draw) {
    this.canvas = el("canvas", { role: "img", "aria-label": label, pointerleave: hideTip });
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.sheet = el("div", {}, this.canvas);
    this.element = el("div", { class: "scroller", scroll: () => this.redraw() }, this.sheet);
    this.draw = draw;
    this.width = this.height = 0;
    this.letter = 7;
    this.from = 0;
    this.to = 1;
    /** @type {{began: number, old: number[], from: number, to: number} | undefined} */
    this.glide = undefined;
    this.isDue = false;
    /** @type {Map<string, string>} */
    this.colours = new Map();
    new ResizeObserver(() => this.paint()).observe(this.element);
  }

  /** @param {number} height */
  setDrawingHeight(height) {
    this.sheet.style.height = `max(100%, ${height}px)`;
  }

  /** @param {number} from @param {number} to */
  jumpTo(from, to) {
    [this.from, this.to, this.glide] = [from, to, undefined];
    this.redraw();
  }

  /** @param {number} from @param {number} to */
  glideTo(from, to) {
    const isStill = this.width === 0 || matchMedia("(prefers-reduced-motion: reduce)").matches;
    if (isStill) return this.jumpTo(from, to);
    this.glide = { began: performance.now(), old: [this.from, this.to], from, to };
    this.redraw();
  }

  // The scale changes at an even rate, which keeps a zoom by a million smooth.
  advance() {
    if (!this.glide) return;
    const { began, old, from, to } = this.glide;
    const part = 1 - (1 - Math.min((performance.now() - began) / GLIDE_MS, 1)) ** 2;
    const ratio = (to - from) / (old[1] - old[0]);
    const way = Math.abs(ratio - 1) < 1e-6 ? part : (ratio ** part - 1) / (ratio - 1);
    [this.from, this.to] = [old[0] + (from - old[0]) * way, old[1] + (to - old[1]) * way];
    if (part === 1) [this.from, this.to, this.glide] = [from, to, undefined];
    else this.redraw();
  }

  redraw() {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      this.advance();
      this.paint();
    });
  }

  paint() {
    const { canvas, context } = this;
    [this.width, this.height] = [this.element.clientWidth, this.element.clientHeight];
    if (this.width === 0) return;
    const [width, height] = [this.width, this.height].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    Object.assign(canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
    this.colours.clear();
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    context.font = `11px ${this.colour("mono")}`;
    this.letter = context.measureText("m").width;
    this.draw();
  }

  /** A property of the theme. @param {string} name */
  colour(name) {
    const colour =
      this.colours.get(name) ?? getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
    this.colours.set(name, colour);
    return colour;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  fill(colour, x, y, width, height, alpha = 1) {
    this.context.globalAlpha = alpha;
    this.context.fillStyle = this.colour(colour);
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  outline(colour, x, y, width, height) {
    this.context.strokeStyle = this.colour(colour);
    this.context.lineWidth = 2;
    this.context.strokeRect(x + 1, y + 1, Math.max(width - 2, 0.1), height - 2);
  }

  /** @param {string} colour @param {string} text @param {number} x @param {number} y */
  write(colour, text, x, y) {
    this.context.fillStyle = this.colour(colour);
    this.context.fillText(text, x, y);
  }

  /** A box with as much of its name as fits, and with its remark if both do.
   * @param {{colour: string, name: string, remark: () => string, alpha: number}} look
   * @param {number} x @param {number} y @param {number} width @param {number} height */
  frame({ colour, name, remark, alpha }, x, y, width, height) {
    this.fill(colour, x, y, width > 3 ? width - 1 : width, height, alpha);
    const room = Math.floor((width - 9) / this.letter);
    if (room < 3) return;
    const onColour = DARK_COLOURS.includes(colour) ? "on-dark" : "on-light";
    const ink = alpha < 0.7 || colour === "idle" ? "ink" : onColour;
    const middle = y + height / 2 + 0.5;
    this.context.globalAlpha = alpha < 0.3 ? 0.5 : 1;
    this.write(ink, name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, middle);
    const extra = room > name.length + 6 ? remark() : "";
    if (extra && name.length + 2 + extra.length <= room) {
      this.context.globalAlpha *= 0.7;
      this.write(ink, extra, x + 4 + (name.length + 2) * this.letter, middle);
    }
    this.context.globalAlpha = 1;
  }
}

/** Neighbours of one layer differ a little, so that a function can be followed by eye.
 * @param {number} id */
export const shadeOf = (id) => 1 - ((id * 7) % 4) * 0.035;
