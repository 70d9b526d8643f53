// What has become of a call that no longer waits for a person.

import { moment } from "../lib/format.js";

/** @typedef {{ tone: string, words: string, isFinal: boolean }} Fate */

const UNANSWERED = "It was sent and got no reply, so it may have run.";

/**
 * The tone and the words for each `result` of a call that was let through.
 * @type {Record<string, [string, string]>}
 */
const RESULTS = {
  pending: ["wait", "It was sent, and has no reply yet."],
  ok: ["good", "It ran."],
  tool_error: ["warn", "It ran, and the tool reported an error."],
  error: ["warn", "It was sent, and the server answered with an error."],
  withheld: ["warn", "It ran, and its result was withheld."],
  interrupted: ["warn", "It began, and was stopped when the server asked for more."],
  unsent: ["bad", "It never ran: it did not reach the server."],
};

/**
 * @param {Approval} approval
 * @returns {Fate}
 */
export function fateOf(approval) {
  const { state, approver, last_try, grant_ended, withdrawn_because, expires, seconds_left, standing } = approval;
  if (state === "denied") return { tone: "bad", words: "", isFinal: true };
  if (last_try?.outcome === "allowed") {
    const [tone, words] = RESULTS[last_try.result ?? "pending"] ?? ["warn", UNANSWERED];
    return { tone, words, isFinal: tone !== "wait" };
  }
  // The answer to a decision does not tell yet.
  if (last_try === undefined) return { tone: "wait", words: "…", isFinal: false };
  const stopped = last_try && `Its last try ended as ${last_try.outcome}. ${last_try.message ?? ""}`;
  // Unlike a single approval, a standing one does not show whether it was spent.
  if (state === "used" || (standing && state === "expired")) {
    return {
      tone: "plain",
      words: stopped ?? "No run of it was found in Activity.",
      isFinal: state === "expired" || seconds_left === 0,
    };
  }
  if (grant_ended) return { tone: "plain", words: "It will not run: its grant has ended.", isFinal: true };
  if (state === "expired") {
    const lapsed = approver ? "The approval ended before the agent called again." : "Nobody approved it in time.";
    const why = withdrawn_because ? `The approval ended: ${withdrawn_because}.` : lapsed;
    return { tone: "plain", words: `It never ran. ${stopped ?? why}`, isFinal: true };
  }
  const waits = `It waits for the agent to retry, until ${moment(expires)}.`;
  return { tone: stopped ? "warn" : "wait", words: `Not run yet. ${stopped ?? waits}`, isFinal: false };
}
