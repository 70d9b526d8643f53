// Pieces that several pages use.

import { explain } from "./api.js";
import { el, patch, svg } from "./dom.js";
import { number } from "./format.js";
import { textLines } from "./text.js";

const TONES = Object.entries({
  good: ["allowed", "allow", "approved", "used", "up", "active", "low", "reloaded", "A", "B"],
  bad: ["denied", "deny", "refused", "down", "critical", "withhold", "withheld", "F"],
  warn: ["limited", "limit", "high", "D", "C"],
  wait: ["held", "ask", "asked", "pending"],
  odd: ["failed", "fault"],
});

/** @param {string | null} word */
export const tone = (word) => TONES.find(([, words]) => words.includes(word ?? ""))?.[0] ?? "plain";

/** @param {string} word */
export const badge = (word, label = word) => el("span", `badge ${tone(word)}`, label);

/** @param {Child} text */
export const code = (text) => el("code", "", text);

/** @param {Child[]} children */
export const muted = (...children) => el("span", "muted", children);

/**
 * @param {string} title
 * @param {Child} summary
 * @param {Child[]} actions
 */
export function heading(title, summary, ...actions) {
  const words = el("div", "", el("h1", { tabindex: -1 }, title), el("p", "muted", summary));
  return el("header", "heading", words, el("div", "actions", actions));
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function empty(title, ...advice) {
  const gate = svg("path", { d: "M4 28V5M28 28V5M10 25V9M16 25V7M22 25V9M4 13h24M4 21h24" });
  const picture = svg("svg", { viewBox: "0 0 32 32", "aria-hidden": "true" }, gate);
  return el("div", "empty", picture, el("h2", "", title), el("p", "muted", advice));
}

/**
 * Leaves out the facts that have no value.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return el(
    "dl",
    "facts",
    given.map(([name, value]) => [el("dt", "", name), el("dd", "", value)]),
  );
}

/**
 * A table whose rows become small cards on a narrow screen.
 * @template Row
 * @param {string} kind its class
 * @param {Row[]} rows
 * @param {Record<string, (row: Row) => Child>} columns
 * @param {(row: Row) => string | number} [key]
 */
export function table(kind, rows, columns, key) {
  const titles = Object.keys(columns).map((title) => el("th", { scope: "col", "data-label": title }, title));
  const body = rows.map((row) => {
    const cells = Object.entries(columns).map(([title, cell]) => el("td", { "data-label": title }, cell(row)));
    return el("tr", { "data-key": key?.(row) }, cells);
  });
  return el("table", kind, el("thead", "", el("tr", "", titles)), el("tbody", "", body));
}

/** @param {Verdict[]} verdicts */
export function verdictTable(verdicts) {
  if (verdicts.length === 0) return el("p", "muted", "No plugin ran.");
  return table("verdicts", verdicts, {
    Plugin: ({ plugin }) => code(plugin),
    Enforced: ({ mode, verdict }) => mode !== "shadow" && badge(verdict),
    Shadow: ({ mode, verdict }) => mode === "shadow" && el("span", `badge shadow ${tone(verdict)}`, verdict),
    Rule: ({ rule }) => rule,
  });
}

/** @param {Charge[]} charges */
export function chargeList(charges) {
  const line = (/** @type {Charge} */ { counter, amount, max }) =>
    el("div", "", code(counter), ` takes ${number(amount)} of ${number(max)}`);
  return charges.length > 0 && charges.map(line);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${++fieldsMade}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const note = hint && el("small", { id: `${control.id}-hint`, class: "muted" }, hint);
  return el("div", "field", el("label", { for: control.id }, label), control, note);
}
let fieldsMade = 0;

/** @param {import("./dom.js").Attributes} [attributes] */
export function input(attributes) {
  return el("input", { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/**
 * A form that is sent once at a time, and shows why it failed.
 * @param {() => Promise<unknown>} send
 * @param {Child} fields
 * @param {Child[]} buttons
 */
export function form(send, fields, ...buttons) {
  const problem = el("p", { class: "problem", role: "alert" });
  const actions = el("div", "actions", buttons);
  const element = el("form", { class: "form", submit }, fields, problem, actions);
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    patch(problem);
    await send().catch((error) => patch(problem, textLines(explain(error))));
    element.ariaBusy = "false";
    // In a long dialog, the message would push itself and the buttons out of view.
    if (problem.hasChildNodes()) actions.scrollIntoView({ block: "nearest" });
  }
  return element;
}

/**
 * Opens a modal dialog, which leaves the page when it is closed.
 * @param {Child} title
 * @param {(close: () => void) => Child} content
 */
export function dialog(title, content, kind = "") {
  const close = () => element.close();
  const closer = el("button", { type: "button", class: "quiet", click: close }, "Close");
  const top = el("header", "", el("h2", { id: "dialog-title" }, title), closer);
  const attributes = { class: kind, "aria-labelledby": "dialog-title", close: () => element.remove() };
  /** @type {HTMLDialogElement} */
  const element = el("dialog", attributes, top, content(close));
  document.querySelector("main")?.append(element);
  element.showModal();
  return element;
}
