// What every view has above it: the run, where its time went, and how far to trust that.
import { byId, el, figure, shares } from "page/dom.js";
import { commas, countOf, duration, percent } from "page/format.js";
import { LAYERS, summary, threads } from "page/summary.js";

function facts() {
  const { from_ns, to_ns, length_ns, all_threads } = summary;
  return [
    summary.windowed
      ? `from ${duration(from_ns)} to ${duration(to_ns)} of ${duration(length_ns)}`
      : duration(length_ns),
    countOf(summary.calls, "call"),
    (threads.length < all_threads ? `${commas(threads.length)} of ` : "") +
      countOf(all_threads, "thread"),
    summary.cpu,
  ].filter(Boolean);
}

function tracerCost() {
  const each = `${(2 * summary.probe_ns).toFixed(1)} ns for each call`;
  const pauses = `Pauses: ${duration(summary.tracer_ns - summary.probes_ns)}, left out of all times.`;
  const probes = !summary.raw
    ? `Probes: ${duration(summary.probes_ns)}, ${each}, left out of all times.`
    : `Times include the probes: ${summary.probe_ns > 0 ? each : "their cost was not measured"}.`;
  const share = percent(summary.tracer_ns, summary.wall_ns);
  return figure("Tracer cost", summary.raw ? `${share} + probes` : share, {
    title: `${probes}\n${pauses}`,
  });
}

export function drawHeader() {
  document.title = `${summary.command} · sonde`;
  byId("command").textContent = byId("command").title = summary.command;
  byId("facts").textContent = facts().join(" · ");
  byId("facts").title = `${summary.host}, ${new Date(summary.unix_time * 1000).toLocaleString()}`;
  byId("shares").append(
    shares([
      ...LAYERS.map((colour, index) => ({ colour, label: colour, ...summary.layers[index] })),
      { colour: "idle", label: "outside", ns: summary.outside_ns },
      { colour: "tracer", label: "tracer", ns: summary.tracer_ns },
    ]),
  );
  const lost = commas(summary.lost_events) + (summary.complete ? "" : ", incomplete");
  byId("health").append(
    figure("Functions traced", `${commas(summary.traced)} of ${commas(summary.found)}`, {
      class: summary.skipped.length > 0 ? "warn" : "",
      title: `${commas(summary.excluded)} left out by options`,
    }),
    figure("Events lost", lost, { class: lost === "0" ? "" : "warn" }),
    tracerCost(),
  );
  byId("notes").append(...summary.notes.map((note) => el("li", {}, el("b", {}, "Note: "), note)));
}
