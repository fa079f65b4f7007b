// A table of functions that sorts, follows the search, and shows its rows a few at a time.
import { el, nameOf } from "page/dom.js";
import { commas } from "page/format.js";
import { choose, matches, state } from "page/state.js";

const FIRST_ROWS = 8;

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: T) => number | string} key
 * @property {(item: T) => import("page/dom.js").Child} cell
 * @property {string} [style]
 */

/** @template {{id: number, name: string, layer: string}} T */
export class Table {
  /** @param {T[]} items @param {Column<T>[]} columns @param {string} sortedBy A title, if any. */
  constructor(items, columns, sortedBy) {
    /** @type {Column<T>[]} */
    this.columns = [{ title: "Name", key: (item) => item.name, cell: nameOf }, ...columns];
    this.items = items;
    this.limit = FIRST_ROWS;
    this.body = el("tbody", { keydown: (/** @type {KeyboardEvent} */ event) => this.move(event) });
    this.more = el("button", { class: "more", click: () => this.showMore() });
    this.headings = this.columns.map(({ title, style }, index) =>
      el("th", { class: style }, el("button", { click: () => this.sort(index) }, title)),
    );
    const head = el("thead", {}, el("tr", {}, ...this.headings));
    this.element = el("div", {}, el("table", {}, head, this.body), this.more);
    if (sortedBy) this.sort(this.columns.findIndex((column) => column.title === sortedBy));
  }

  /** @param {number} index */
  sort(index) {
    const before = this.headings[index].getAttribute("aria-sort");
    const down = before ? before === "ascending" : index > 0;
    for (const heading of this.headings) heading.removeAttribute("aria-sort");
    this.headings[index].setAttribute("aria-sort", down ? "descending" : "ascending");
    const { key } = this.columns[index];
    this.items.sort((a, b) => (key(a) < key(b) ? -1 : +(key(a) > key(b))) * (down ? -1 : 1));
    this.update();
  }

  showMore() {
    this.limit *= 5;
    this.update();
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    const row = /** @type {HTMLElement} */ (event.target);
    if (event.key === "Enter") return row.click();
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const rows = [...(row.closest("section")?.querySelectorAll("tbody tr") ?? [])];
    const next = rows[rows.indexOf(row) + (event.key === "ArrowDown" ? 1 : -1)];
    if (next instanceof HTMLElement) next.focus();
  }

  update() {
    const found = this.items.filter(matches);
    const isChosen = (/** @type {T} */ item) => item.id !== 0 && item.id === state.chosen;
    const shown = found.filter(
      (item, index) => index < this.limit || found.length === this.limit + 1 || isChosen(item),
    );
    const focused = [...this.body.rows].findIndex((row) => row === document.activeElement);
    this.body.replaceChildren();
    for (const [index, item] of shown.entries()) {
      const attributes = {
        tabindex: index === 0 ? 0 : -1,
        "aria-selected": isChosen(item),
        click: () => choose(item.id),
      };
      const cells = this.columns.map((column) => el("td", {}, column.cell(item)));
      this.body.append(el("tr", attributes, ...cells));
    }
    this.body.rows[focused]?.focus({ preventScroll: true });
    this.more.hidden = shown.length === found.length;
    this.more.textContent = `${commas(found.length - shown.length)} more`;
  }
}
