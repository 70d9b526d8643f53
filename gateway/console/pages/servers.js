// The servers, and for one of them its tools.

import { explain, request } from "../lib/api.js";
import { el, patch } from "../lib/dom.js";
import { count, moment, number, span } from "../lib/format.js";
import { badge, code, empty, facts, heading, muted, tone } from "../lib/parts.js";
import { poll } from "../lib/poll.js";
import { textLines } from "../lib/text.js";

/** A server's page runs the policy on each of its tools. */
const EVERY_MS = 3000;
const CATEGORIES = ["read", "write", "execute", "destructive", "financial"];
/** @type {Record<string, string>} */
const POLICY_LABELS = { asked: "needs approval", depends: "by arguments" };

/** @param {Visit} visit */
export function servers({ item, signal }) {
  if (item) return serverPage(encodeURIComponent(item), item, signal);
  const list = el("div", "tiles");
  const none = empty("No server is configured", "Name one under ", code("servers"), " in the gateway file.");
  /** @type {Server[]} */
  let all = [];

  /** @param {Server[]} answer */
  function show(answer) {
    all = answer;
    patch(list, all.length ? all.map(tile) : el("div", "card whole", none));
  }

  const refresh = poll(signal, () => "servers", show, EVERY_MS);
  const { button, problem } = checker("Check all", () =>
    Promise.all(all.map(({ name }) => request("POST", `servers/${encodeURIComponent(name)}/check`).then(refresh))),
  );
  return [heading("Servers", "What each can do, and may do.", button), problem, list];
}

/**
 * A button that runs one check at a time, and the place for its error.
 * @param {string} label
 * @param {() => Promise<unknown>} check
 */
function checker(label, check) {
  const problem = el("p", { class: "problem", role: "alert" });
  const button = el("button", { type: "button", click }, label);
  async function click() {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    patch(problem);
    await check().catch((error) => patch(problem, explain(error)));
    button.ariaBusy = "false";
  }
  return { button, problem };
}

/** @param {Server} server */
function tile(server) {
  const href = `#/servers/${encodeURIComponent(server.name)}`;
  return el("a", { class: "card padded server", href, "data-key": server.name }, overview(server));
}

/** @param {Server} server */
function overview({ name, transport, health, error, checked, grade, score, counts }) {
  const total = Object.values(counts ?? {}).reduce((sum, value) => sum + value, 0);
  const notes = [
    transport,
    grade && count(total, "tool"),
    grade && `score ${score}`,
    checked && `checked ${moment(checked)}`,
  ];
  const kinds = CATEGORIES.filter((kind) => counts?.[kind]).map((kind) => badge(kind, `${counts?.[kind]} ${kind}`));
  return [
    el("span", { class: `grade ${tone(grade)}`, title: "Grade" }, grade ?? "?"),
    el("div", "", el("h2", "", name, badge(health)), el("p", "muted", notes.filter(Boolean).join(" · "))),
    el(
      "div",
      "whole",
      error ? el("p", "problem", textLines(error)) : grade ? kinds : muted("Its tools are not listed yet."),
    ),
  ];
}

/**
 * @param {string} path
 * @param {string} name
 * @param {AbortSignal} signal
 */
function serverPage(path, name, signal) {
  const body = el("div", "stack");
  const { button, problem } = checker("Check now", async () => show(await request("POST", `servers/${path}/check`)));

  /** @param {Server} server */
  function show(server) {
    const titles = ["Tool", "Risk", "Policy", "Quota"].map((title) => el("span", "", title));
    const tools = server.tools?.length
      ? [el("div", { class: "tool-titles", "aria-hidden": "true" }, titles), server.tools.map(toolRow)]
      : empty("No tools are known", "A check connects to the server and lists them.");
    const caveat = server.quotas_truncated && el("p", "muted", "Too many counters are in use to show every quota.");
    patch(body, el("section", "card padded server", overview(server)), caveat, el("section", "card", tools));
  }

  poll(signal, () => `servers/${path}`, show, EVERY_MS);
  const back = el("a", { href: "#/servers" }, "All servers");
  const calls = el("a", { class: "button", href: `#/activity?server=${path}` }, "Its calls");
  return [heading(name, back, calls, button), problem, body];
}

/**
 * Sets what stands between backticks as code.
 * @param {string} text
 */
function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? code(part) : part));
}

/** @param {Quota} quota */
function meter({ used, max, seconds, counter }) {
  const gauge = el("progress", { value: used, max, class: used >= max ? "warn" : "good", "aria-label": counter });
  return el("span", "quota", gauge, `${number(used)} / ${number(max)}`, muted(`in ${span(seconds)}`));
}

/** @param {Tool} tool */
function toolRow(tool) {
  const { name, description, category, severity, confidence, evidence, patterns, flags, policy, quotas } = tool;
  const fullest = quotas.toSorted((one, other) => other.used / other.max - one.used / one.max)[0];
  const summary = el(
    "summary",
    "",
    el("span", "", code(name), flags.length > 0 && el("span", "badge bad", count(flags.length, "flag"))),
    el("span", "", badge(severity), muted(category)),
    el("span", "", badge(policy.outcome, POLICY_LABELS[policy.outcome]), muted(policy.rule)),
    el("span", "", fullest && meter(fullest)),
  );
  const record = facts({
    Description: description && el("p", "lines", textLines(description)),
    Flags: flags.length > 0 && flags.map(({ id, detail }) => el("p", "", el("b", "", id), " ", detail)),
    Evidence: [evidence.map((line) => el("div", "", line)), muted(`${confidence} confidence`)],
    Labels: tool.labels.join(", "),
    "Destination in": tool.destinations.join(", "),
    Attacks:
      patterns.length > 0 &&
      patterns.map(({ id, why, answer }) =>
        el("p", "", el("b", "", id), " ", why, el("small", "muted", "Answer: ", prose(answer))),
      ),
    Policy: policy.message && [policy.message, el("small", "muted", policy.plugin)],
    Quotas:
      quotas.length > 0 &&
      quotas.map((quota) =>
        el("p", "", meter(quota), el("small", "muted", quota.counter, " · ", quota.holder || "all")),
      ),
  });
  return el("details", { class: "tool", "data-key": name }, summary, record);
}
