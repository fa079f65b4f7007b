// The two small charts of a function's panel.
import { hideTip, showTip, svg } from "page/dom.js";
import { commas, countOf, duration, resolved } from "page/format.js";
import { change } from "page/state.js";
import { summary } from "page/summary.js";

const [WIDTH, LEFT, RIGHT, TOP, BASE] = [400, 64, 384, 6, 68];

/** @param {string} style @param {number} x @param {number} width @param {number} y @param {number} height */
const box = (style, x, width, y, height) => svg("rect", { class: style, x, y, width, height });

/** @param {number} x @param {number} y @param {string} anchor @param {string} text */
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

/** @param {number} y @param {string} text */
const level = (y, text) => [
  svg("line", { x1: LEFT, x2: RIGHT, y1: y, y2: y }),
  label(LEFT - 6, y + 4, "end", text),
];

/** @param {number} x @param {number} width @param {string[]} tip @param {() => void} [click] */
function column(x, width, tip, click) {
  const pointermove = (/** @type {PointerEvent} */ event) => showTip(event, tip);
  const place = { x, y: TOP, width, height: BASE - TOP };
  return svg("rect", { class: "column", ...place, pointermove, pointerleave: hideTip, click });
}

/** @param {string} style @param {string} title @param {Element[]} parts */
const chart = (style, title, parts) =>
  svg(
    "svg",
    { class: `chart ${style}`, viewBox: `0 0 ${WIDTH} 86`, role: "img", "aria-label": title },
    ...parts,
  );

/** Heights are logarithmic, or else the one slow call in a million would not show.
 * @param {import("page/functions.js").Panel["histogram"]} filled @param {string} layer */
export function histogram(filled, layer) {
  const bins = filled.flatMap((bin, index) => {
    const from = filled[index - 1]?.below ?? bin.from;
    return from < bin.from ? [{ from, below: bin.from, calls: 0 }, bin] : [bin];
  });
  const most = Math.max(...bins.map((bin) => bin.calls));
  const width = (RIGHT - LEFT) / bins.length;
  const every = Math.ceil(52 / width);
  const parts = bins.flatMap(({ from, below, calls }, index) => {
    const x = LEFT + index * width;
    const height = ((BASE - TOP) * Math.log1p(calls)) / Math.log1p(most);
    const tip = [countOf(calls, "call"), `from ${duration(from)} to ${duration(below)}`];
    return [
      box("fill", x + 1, width - 2, BASE - height, height),
      column(x, width, tip),
      ...(index % every === 0 && x < RIGHT - 60 ? [label(x, 82, "middle", duration(from))] : []),
    ];
  });
  const last = label(RIGHT + 8, 82, "end", duration(bins[bins.length - 1].below));
  const levels = [
    ...level(TOP, most < 1e6 ? commas(most) : `${(most / 1e6).toFixed(1)} M`),
    ...level(BASE, "0"),
  ];
  return chart(layer, "Histogram of durations", [...levels, ...parts, last]);
}

/** @param {import("page/functions.js").Panel["trend"]} bins @param {string} layer */
export function trend(bins, layer) {
  const { from_ns, to_ns, bin_ns } = summary;
  const length = Math.max(to_ns - from_ns, 1);
  const most = Math.max(...bins.map((bin) => bin.max), 1);
  const least = Math.max(Math.min(...bins.map((bin) => bin.mean), most) / 2, 0.5);
  const yOf = (/** @type {number} */ ns) =>
    BASE - ((BASE - TOP) * Math.log(Math.max(ns / least, 1))) / Math.log(most / least);
  const width = Math.min(((RIGHT - LEFT) * bin_ns) / length, RIGHT - LEFT);
  const parts = bins.flatMap(({ start, calls, mean, max }) => {
    const x = LEFT + ((RIGHT - LEFT) * (start - from_ns)) / length;
    const tip = [
      `${countOf(calls, "call")} ended near ${duration(start)}`,
      `mean ${resolved(mean)}, longest ${resolved(max)}`,
    ];
    const go = () => change({ view: "timeline", goal: { start, end: start + bin_ns } });
    return [
      box("range", x, width, yOf(max), BASE - yOf(max)),
      box("mean", x, width, yOf(mean) - 0.75, 1.5),
      column(x, width, tip, go),
    ];
  });
  return chart(`linked ${layer}`, "Durations over time", [
    ...level(TOP, duration(most)),
    ...level(BASE, duration(least)),
    ...parts,
    label(LEFT, 82, "start", summary.windowed ? duration(from_ns) : "start"),
    label(RIGHT, 82, "end", duration(to_ns)),
  ]);
}
