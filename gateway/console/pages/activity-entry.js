// One row of the audit log, in full.

import { explain, request } from "../lib/api.js";
import { el, patch } from "../lib/dom.js";
import { elapsed, moment } from "../lib/format.js";
import { jsonBlock } from "../lib/json.js";
import { badge, chargeList, code, dialog, facts, muted, verdictTable } from "../lib/parts.js";
import { textLines } from "../lib/text.js";
import { statusOf } from "./activity-row.js";

const OMISSIONS = {
  not_recorded: "Values are recorded only with audit.values.",
  too_large: "The values were too large to record.",
  not_json: "The values were not JSON.",
};

/** @type {Record<string, string>} */
const RESULTS = {
  unsent: "It never reached the server",
  lost: "It was sent, and no usable reply came",
  timeout: "No reply came in time",
  withheld: "It ran, and its result was withheld",
  interrupted: "It began, and a later round was stopped",
};

/**
 * @param {number} id
 * @param {Session} session
 */
export async function openEntry(id, { role, local }) {
  const body = el("div", "stack", muted("Loading…"));
  dialog(`Audit row ${id}`, () => body, "drawer");
  try {
    /** @type {Entry} */
    const entry = await request("GET", `activity/${id}`);
    const decisions = el("div", "stack decisions");
    body.replaceChildren();
    patch(body, describe(entry, decisions, role !== "viewer" && !local));
    if (entry.call && entry.approval) await showDecisions(decisions, entry.approval);
  } catch (error) {
    patch(body, problem(error));
  }
}

/** @param {unknown} error */
const problem = (error) => el("p", { class: "problem", role: "alert" }, explain(error));

/**
 * Who voted, approved or denied, and why. It comes after the rest, since it may search the whole log.
 * @param {Element} place
 * @param {string} approval
 */
async function showDecisions(place, approval) {
  /** @param {Entry} event */
  const line = ({ outcome, actor, time, detail }) =>
    el("div", "", badge(outcome), " ", actor, muted(` ${moment(time)}`), detail && el("p", "lines", textLines(detail)));
  try {
    /** @type {{entries: Entry[]}} */
    const { entries } = await request("GET", `activity?${new URLSearchParams({ approval, kind: "approval" })}`);
    patch(place, entries.length > 0 && [el("h3", "", "What people decided"), entries.reverse().map(line)]);
  } catch (error) {
    patch(place, problem(error));
  }
}

/**
 * @param {string} name
 * @param {string | null} value
 */
function filterLink(name, value) {
  return value && el("a", { href: `#/activity?${new URLSearchParams({ [name]: value })}` }, value);
}

/** @param {Entry} entry */
function values({ arguments_text, argument_names, arguments_omitted }) {
  if (arguments_text) return jsonBlock(arguments_text);
  const names = argument_names.length > 0 && el("p", "block", code(argument_names.join(", ")));
  return [names, el("p", "muted", arguments_omitted ? OMISSIONS[arguments_omitted] : "None.")];
}

/**
 * @param {Entry} entry
 * @param {Element} decisions
 * @param {boolean} mayTry
 */
function describe(entry, decisions, mayTry) {
  const { id, name, category, result, duration_ms, charges, detail } = entry;
  const isTool = entry.call && entry.kind === "tool";
  const again = mayTry && isTool && el("a", { class: "again", href: `#/plugins?try=${id}` }, "Try again");
  const ending = result && (RESULTS[result] ?? result.replace("_", " "));
  return [
    el("p", "subject", code(name), badge(statusOf(entry)), category && badge(category), again),
    entry.message && [el("h3", "", "What the agent was told"), el("p", "block lines", textLines(entry.message))],
    entry.rule_text && [el("h3", "", "The rule at that time"), el("pre", "block", textLines(entry.rule_text))],
    decisions,
    facts({
      Time: el("time", { title: entry.time }, moment(entry.time)),
      Kind: entry.kind,
      Grant: filterLink("grant", entry.grant),
      Name: entry.caller_name,
      Address: entry.address,
      Times: entry.count !== null && String(entry.count),
      Server: filterLink("server", entry.server),
      Session: filterLink("session", entry.session),
      Plugin: entry.plugin,
      Rule: filterLink("rule", entry.rule),
      Approval: entry.approval && [filterLink("approval", entry.approval), entry.standing && muted(" (standing)")],
      By: entry.approver ?? entry.actor,
      Result: ending && [ending, duration_ms !== null && muted(` (${elapsed(duration_ms * 1000)})`)],
      Sent: entry.repeated && "Twice, since the server turned the first try away",
      Quota: charges.length > 0 && [chargeList(charges), entry.refunded && muted("Given back")],
    }),
    detail && el("pre", "block", textLines(detail)),
    entry.call && [el("h3", "", "Verdicts"), verdictTable(entry.verdicts), el("h3", "", "Arguments"), values(entry)],
  ];
}
