// Colours JSON text without parsing it, so that it is shown exactly as the gateway spelled it.

import { el } from "./dom.js";
import { textLines } from "./text.js";

/** More are shown whole but plain, since an element for each would stall the page. */
const MAX_COLOURED_LINES = 5000;
const MAX_BROKEN_LENGTH = 50_000;
/** A line of indented JSON: its indent and any key, then the rest. */
const LINE = /^( *(?:"(?:[^"\\]|\\.)*": )?)(.*)$/s;

/**
 * Starts a new line after each `\n`, which stays visible.
 * @param {string} value
 */
function broken(value) {
  if (value.length > MAX_BROKEN_LENGTH) return value;
  const lines = value.match(/(?:[^\\]|\\[^n])*(?:\\n)?/g) ?? [];
  return lines.filter(Boolean).map((line, index) => [index > 0 && el("br"), line]);
}

/** @param {string} text */
function line(text) {
  const [, key, value] = text.match(LINE) ?? [];
  const kind = /^[-\w]/.test(value) ? "value literal" : "value";
  return el("span", "line", el("span", "key", key), el("span", kind, broken(value)));
}

/** @param {string} text */
export function jsonBlock(text) {
  const lines = text.split("\n");
  return el("pre", "block json", lines.length > MAX_COLOURED_LINES ? textLines(text) : lines.map(line));
}
