// The view of `sonde why`, and the list of calls that the panel shares with it.
import { dim, el, nameOf } from "page/dom.js";
import { commas, countOf, duration, resolved } from "page/format.js";
import { callees } from "page/functions.js";
import { matches, showCall, state } from "page/state.js";
import { standingOut, threads } from "page/summary.js";

/** @typedef {import("page/summary.js").Call} Call */

/** @param {Call} call @param {import("page/summary.js").Cause} cause */
function causeLine(call, { kind, excess, where, party }) {
  const others = party.join(", ").replace("*", " (`sonde doctor` says how to see who)");
  return el(
    "span",
    { class: "cause" },
    el("span", { class: "tag" }, call.like_typical ? `${kind} ~` : kind),
    el(
      "span",
      {
        title: call.like_typical
          ? "A part of its time: it is no slower than a typical call"
          : "Excess",
      },
      `${call.like_typical ? "" : "+"}${duration(excess)}`,
    ),
    el(
      "span",
      {},
      el("span", { class: "name" }, where),
      others && el("div", { class: "dim" }, others),
    ),
  );
}

/** It leads to the call's place on the timeline. @param {number} callee @param {Call} call */
export function callButton(callee, call) {
  const { name, tid } = threads[call.lane];
  const place = `at ${duration(call.start)}${threads.length > 1 ? ` in ${name} ${tid}` : ""}`;
  const pause = call.pause ?? 0;
  const isStalled = pause > call.took / 200 && !call.causes?.some(({ kind }) => kind === "tracer");
  return el(
    "button",
    {
      class: "call",
      title: `Show it on the timeline, ${place}`,
      "aria-current": state.chosen === callee && state.call?.start === call.start,
      click: () => showCall(callee, call),
    },
    el(
      "span",
      {},
      el("b", { class: "took" }, resolved(call.took)),
      !!call.number && dim(`call ${call.number}`),
    ),
    el(
      "span",
      {},
      ...(call.causes ?? []).map((cause) => causeLine(call, cause)),
      !call.causes?.length && dim(`It began ${place}.`),
      isStalled && dim(` With ${duration(pause)} of sonde's own pauses.`),
      call.unfinished && dim(" It never returned."),
    ),
  );
}

/** @param {import("page/summary.js").Explained} found */
function card({ callee, compared, slow, over, p50, calls }) {
  const count = `${slow === 0 ? "none" : commas(slow)} of ${countOf(compared, "call")}`;
  const remark = `${count} over ${duration(over)}; the median takes ${resolved(p50)}`;
  return el(
    "div",
    { class: "card" },
    el("h2", {}, nameOf(callees[callee]), dim(remark)),
    ...calls.map((call) => callButton(callee, call)),
  );
}

/** @returns {import("page/state.js").View} */
export function makeSlowCalls() {
  const element = el("section", { class: "sheet" });
  const lead =
    standingOut.length > 0
      ? "The functions whose outliers matter most, and where each call's excess over a typical one went."
      : "No function has calls that stand out.";
  const update = () =>
    element.replaceChildren(
      el("p", { class: "dim" }, `${lead} Every function's panel has its own slowest calls.`),
      ...standingOut.filter(({ callee }) => matches(callees[callee])).map(card),
    );
  return { element, update };
}
