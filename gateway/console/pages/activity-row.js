// The list of audit rows, and what it says of each.

import { el } from "../lib/dom.js";
import { elapsed, moment } from "../lib/format.js";
import { badge, code, muted, table, tone } from "../lib/parts.js";

/**
 * The results after which an allowed call is not shown as one, as `Entry::status` has them.
 * @type {Record<string, Outcome | "interrupted">}
 */
const STATUSES = {
  withheld: "withheld",
  interrupted: "interrupted",
  unsent: "failed",
  lost: "failed",
  timeout: "failed",
};

/** @param {Entry} entry */
export const statusOf = ({ outcome, result }) => STATUSES[result ?? ""] ?? outcome;

/**
 * An event is caused by its actor, and any grant that it names is what it happened to.
 * @param {Entry} entry
 */
function who({ call, count, grant, actor, caller_name, address }) {
  if (call === null && count === null) return actor;
  return caller_name ? [caller_name, muted(` ${grant}`)] : (grant ?? address);
}

/** @param {Entry} entry */
function outcome(entry) {
  const objection = entry.verdicts.find(({ mode, verdict }) => mode === "shadow" && verdict !== "allow")?.verdict;
  return [badge(statusOf(entry)), objection && el("span", `badge shadow ${tone(objection)}`, `shadow: ${objection}`)];
}

/** @param {Entry} entry */
function why({ kind, rule, result, message, detail, count, approver }) {
  const ending = result !== "ok" && result?.replace("_", " ");
  // A grant's detail is its terms as JSON.
  const words =
    message ?? (kind === "grant" ? null : detail) ?? (ending || (result && approver && `Approved by ${approver}`));
  const note = count === null ? rule : count > 1 && `${count} times`;
  return [words && el("div", "reason", words.replaceAll("\n", " ")), note && el("div", "rule muted", note)];
}

/**
 * @param {Entry[]} entries
 * @param {(id: number) => unknown} open
 */
export function entryTable(entries, open) {
  /** @param {Entry} entry */
  function subject({ id, call, kind, name, server }) {
    const scope = [call === null && `${kind} `, server && `${server} / `];
    return el("button", { type: "button", class: "row-link", click: () => open(id) }, muted(scope), code(name));
  }
  return table(
    "entries",
    entries,
    {
      Time: ({ time }) => el("time", { datetime: time, class: "muted" }, moment(time)),
      Who: who,
      What: subject,
      Outcome: outcome,
      Detail: why,
      Took: ({ duration_ms }) => duration_ms !== null && muted(elapsed(duration_ms * 1000)),
    },
    ({ id }) => id,
  );
}
