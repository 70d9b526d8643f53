// The audit log, live. The filters are kept in the address, so a view can be shared.

import { el, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { empty, field, heading, input, muted } from "../lib/parts.js";
import { poll } from "../lib/poll.js";
import { chart, OUTCOMES } from "./activity-chart.js";
import { openEntry } from "./activity-entry.js";
import { entryTable, statusOf } from "./activity-row.js";

const PAGE_ROWS = 50;
/** The chart counts many rows, and its bars change slowly. */
const CHART_EVERY_MS = 5000;
/** Up to this many rows, the counts follow each change of the list at once. */
const FEW_ROWS = 1000;
const PERIODS = { "15m": "15 minutes", "1h": "Hour", "24h": "24 hours", "7d": "7 days", "30d": "30 days" };
/** Filters that come from links, and have no field. */
const LINKED = ["session", "rule", "approval", "kind", "until"];

/** @param {Visit} visit */
export function activity({ session, query, signal }) {
  // A link to one approval or session finds it however old it is.
  if (!query.has("since")) query.set("since", LINKED.some((name) => query.has(name)) ? "30d" : "1h");
  /** @type {number[]} The id before which each older page starts. */
  const cursors = [];
  let isPaused = false;
  const stale = { rows: true, summary: true };
  let listed = "";
  let areFew = false;
  const total = el("p", { class: "total muted" });
  const graph = el("section", { class: "card padded chart", "aria-label": "Calls over time" });
  const rows = el("div", "card");
  const pager = el("div", "actions pager");
  const pause = el("button", { type: "button", click: togglePause }, "Pause");

  /** What the page calls an outcome is the API's status. */
  function search() {
    return new URLSearchParams(Array.from(query, ([name, value]) => [name === "outcome" ? "status" : name, value]));
  }

  function rowsPath() {
    if (isPaused && !stale.rows) return null;
    return `activity?${search()}&limit=${PAGE_ROWS}${cursors.length ? `&before=${cursors.at(-1)}` : ""}`;
  }

  const summaryPath = () => (isPaused && !stale.summary ? null : `activity/summary?${search()}`);

  function togglePause() {
    isPaused = !isPaused;
    patch(pause, isPaused ? "Resume" : "Pause");
  }

  function reload() {
    stale.rows = true;
    readRows();
  }

  /** @param {number} [before] without it, goes back a page */
  function turn(before) {
    if (before === undefined) cursors.pop();
    else cursors.push(before);
    reload();
    rows.scrollIntoView();
  }

  /** @param {{entries: Entry[], more: boolean}} page */
  function showRows({ entries, more }) {
    stale.rows = false;
    const before = listed;
    listed = entries.map((entry) => entry.id + statusOf(entry)).join();
    if (areFew && listed !== before) readSummary();
    const nothing =
      query.size > 1
        ? empty("No call matches", "Names must match exactly. Try fewer filters, or a longer time.")
        : empty("No calls in this time", "Each call appears here as it is decided.");
    patch(rows, entries.length ? entryTable(entries, (id) => openEntry(id, session)) : nothing);
    const older = () => turn(Number(rows.querySelector("tbody tr:last-child")?.getAttribute("data-key")));
    patch(
      pager,
      cursors.length > 0 && el("button", { type: "button", "data-key": "newer", click: () => turn() }, "Newer"),
      more && el("button", { type: "button", "data-key": "older", click: older }, "Older"),
    );
  }

  const readRows = poll(signal, rowsPath, showRows);
  const readSummary = poll(signal, summaryPath, showSummary, CHART_EVERY_MS);

  /** @param {Summary} summary */
  function showSummary(summary) {
    stale.summary = false;
    areFew = !summary.counted_since && summary.rows <= FEW_ROWS;
    patch(graph, chart(summary));
    const figure = `${summary.counted_since ? "At least " : ""}${count(summary.rows, "row")}.`;
    patch(
      total,
      summary.rows > 0 && `${figure} The chart leaves out events, and counts a held call by its latest row.`,
    );
  }

  const controls = filters(query, () => {
    history.replaceState(null, "", `#/activity?${query}`);
    cursors.length = 0;
    reload();
    [stale.summary, areFew] = [true, false];
    readSummary();
  });
  return [heading("Activity", "Every decision, newest first.", pause), graph, controls, total, rows, pager];
}

/**
 * @param {URLSearchParams} query
 * @param {() => void} changed
 */
function filters(query, changed) {
  /**
   * @param {string} name
   * @param {string} value
   */
  function set(name, value) {
    if (value) query.set(name, value);
    else query.delete(name);
    changed();
  }

  /**
   * @param {string} name
   * @param {string[][]} [choices] values with their labels
   */
  function control(name, choices) {
    const options = choices?.map(([value, label]) => el("option", { value }, label));
    const element = options ? el("select", {}, options) : input({ placeholder: "Any" });
    element.value = query.get(name) ?? "";
    element.addEventListener("change", () => set(name, element.value.trim()));
    return element;
  }

  const shadow = el("input", { type: "checkbox", checked: query.has("shadow") });
  shadow.addEventListener("change", () => set("shadow", shadow.checked ? "true" : ""));
  const chips = LINKED.filter((name) => query.has(name)).map((name) => {
    const chip = el(
      "button",
      { type: "button", title: "Remove this filter" },
      muted(name),
      query.get(name),
      muted("×"),
    );
    chip.addEventListener("click", () => {
      chip.remove();
      set(name, "");
    });
    return chip;
  });
  return el(
    "search",
    "filters",
    field("Last", control("since", Object.entries(PERIODS))),
    field(
      "Outcome",
      control("outcome", [["", "Any"], ...[...OUTCOMES, "interrupted", "refused"].map((it) => [it, it])]),
    ),
    field("Grant", control("grant")),
    field("Server", control("server")),
    field("Tool", control("tool")),
    el("label", "check", shadow, "A shadow objected"),
    chips,
  );
}
