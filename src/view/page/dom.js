// Elements are made here, and only from text nodes. So no name can ever become markup.
import { percent } from "page/format.js";

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => void)>} Attributes */

/** @template {Element} T @param {T} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(key, /** @type {EventListener} */ (value));
    } else if (value !== undefined) {
      element.setAttribute(key, String(value));
    }
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** An attribute that is a function listens to the event of that name.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {Child[]} children */
export const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Child[]} children */
export const dim = (...children) => el("span", { class: "dim" }, ...children);

/** @param {string} layer */
export const dot = (layer) => el("i", { class: `dot ${layer}`, title: layer });

/** @param {{name: string, layer: string}} callee */
export const nameOf = ({ name, layer }) =>
  el("span", { class: "name", title: name }, dot(layer), name);

/** @param {string} label @param {string} value @param {Attributes} attributes */
export const figure = (label, value, attributes = {}) =>
  el("div", attributes, el("dt", {}, label), el("dd", {}, value));

/** @param {{colour: string, label: string, value?: string}[]} entries */
export const legend = (entries) =>
  el(
    "div",
    { class: "legend" },
    ...entries.map(({ colour, label, value }) =>
      el("span", {}, dot(colour), label, value && " ", value && el("b", {}, value)),
    ),
  );

/** A bar and its legend.
 * @param {{colour: string, label: string, ns: number, recorded?: boolean}[]} parts */
export function shares(parts) {
  const whole = parts.reduce((sum, part) => sum + part.ns, 0);
  const pieces = parts
    .filter((part) => part.ns > 0)
    .map((part) => el("i", { class: part.colour, style: `flex: ${(1000 * part.ns) / whole}` }));
  const entries = parts.map((part) => ({
    ...part,
    value: part.recorded === false ? "not recorded" : percent(part.ns, whole),
  }));
  return el("div", { class: "shares" }, el("div", { class: "stack" }, ...pieces), legend(entries));
}

/** @param {{clientX: number, clientY: number}} at @param {Child[]} lines */
export function showTip({ clientX, clientY }, lines) {
  const tip = byId("tip");
  tip.replaceChildren(...lines.filter(Boolean).map((line) => el("div", {}, line)));
  tip.hidden = false;
  tip.style.left = tip.style.top = "0";
  const { width, height } = tip.getBoundingClientRect();
  const below = clientY + 18 + height < innerHeight;
  tip.style.left = `${Math.max(4, Math.min(clientX + 12, innerWidth - width - 8))}px`;
  tip.style.top = `${Math.max(4, below ? clientY + 18 : clientY - height - 10)}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}
