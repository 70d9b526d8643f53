// The callers, and their tokens.

import { hasRole, request } from "../lib/api.js";
import { el, patch } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { badge, code, dialog, empty, field, form, heading, input, muted, table } from "../lib/parts.js";
import { poll } from "../lib/poll.js";

const EVERY_MS = 3000;
/** A state can hold 100,000 grants. The search finds those past this many. */
const MAX_ROWS = 200;
const STATUS_ORDER = ["active", "expired", "revoked"];

/** @param {Visit} visit */
export function grants({ session, signal }) {
  const isAdmin = hasRole(session, "admin");
  /** @type {Grant[]} */
  let all = [];
  const list = el("div", "card");
  const search = input({ type: "search", "aria-label": "Find a grant", placeholder: "Find a grant", input: draw });

  /** @param {Grant} grant */
  function actions({ name, status }) {
    const buttons = [
      el("button", { type: "button", click: () => rotate(name, status === "expired", refresh) }, "Rotate"),
      el("button", { type: "button", class: "danger", click: () => revoke(name, refresh) }, "Revoke"),
    ];
    return status !== "revoked" && el("div", { class: "actions", "data-key": status }, buttons);
  }

  function draw() {
    const found = all.filter(({ name }) => name.toLowerCase().includes(search.value.trim().toLowerCase()));
    const nothing = all.length
      ? empty("No grant matches", "Try a shorter part of its name.")
      : empty(
          "No grants yet",
          "A grant gives an agent a name and a token. The first one shuts out callers without a token.",
        );
    const rest =
      found.length > MAX_ROWS && el("p", "padded muted", `Search to find the other ${found.length - MAX_ROWS}.`);
    patch(list, found.length ? grantTable(found.slice(0, MAX_ROWS), isAdmin ? actions : undefined) : nothing, rest);
  }

  /** @param {Grant[]} answer */
  function show(answer) {
    all = answer.toSorted((one, other) => STATUS_ORDER.indexOf(one.status) - STATUS_ORDER.indexOf(other.status));
    draw();
  }

  const refresh = poll(signal, () => "grants", show, EVERY_MS);
  const add = el("button", { type: "button", class: "primary", click: () => create(all.length, refresh) }, "New grant");
  return [heading("Grants", "Who may call, and which servers.", search, isAdmin && add), list];
}

/**
 * @param {Grant[]} rows
 * @param {(grant: Grant) => Child} [actions]
 */
function grantTable(rows, actions) {
  /** @type {Record<string, (grant: Grant) => Child>} */
  const columns = {
    Name: ({ name }) => el("a", { href: `#/activity?grant=${encodeURIComponent(name)}` }, name),
    Status: ({ status }) => badge(status),
    Servers: ({ servers }) => (servers ? code(servers.join(", ")) : muted("all")),
    Policy: ({ has_policy }) => (has_policy ? "its own" : muted("none")),
    Created: ({ created, rotated }) => [date(created), rotated && el("small", "muted", `rotated ${date(rotated)}`)],
    Expires: ({ expires }) => (expires ? el("time", { title: expires }, date(expires)) : muted("never")),
  };
  return table("grants", rows, actions ? { ...columns, Actions: actions } : columns, ({ name }) => name);
}

/**
 * Asks, posts, and shows the token if the answer has one.
 * @param {{title: string, content: Child, button: HTMLElement, path: string, body?: () => object}} change
 * @param {() => void} refresh
 */
function confirm({ title, content, button, path, body }, refresh) {
  dialog(title, (close) => {
    async function send() {
      /** @type {{name: string, token?: string}} */
      const { name, token } = await request("POST", path, body?.());
      close();
      refresh();
      if (token) showToken(name, token);
    }
    return form(send, content, button);
  });
}

/**
 * @param {number} existing
 * @param {() => void} refresh
 */
function create(existing, refresh) {
  const name = input({ required: true, maxlength: 64, autofocus: true });
  const servers = input({ placeholder: "All" });
  const expires = input({ placeholder: "Never" });
  const policy = el("textarea", { rows: 4, spellcheck: "false", placeholder: "None" });
  const content = [
    existing === 0 && el("p", "notice warn", "The first grant closes the endpoint to callers without a token."),
    field("Name", name, "What plugins and the audit log call this caller."),
    field("Servers", servers, "Names, separated by commas."),
    field("Expires", expires, "A duration such as 12h or 90d."),
    field("Policy", policy, "YAML. It applies on top of each server's, and can only take away."),
  ];
  const body = () => ({
    name: name.value.trim(),
    servers: servers.value.match(/[^\s,]+/g) ?? undefined,
    expires: expires.value.trim() || undefined,
    policy: policy.value.trim() ? policy.value : undefined,
  });
  confirm({ title: "New grant", content, button: el("button", "primary", "Create"), path: "grants", body }, refresh);
}

/**
 * @param {string} name
 * @param {boolean} isExpired
 * @param {() => void} refresh
 */
function rotate(name, isExpired, refresh) {
  const expires = input({ required: true, placeholder: "90d" });
  const content = [
    el("p", "", "The present token stops working. Sessions and quotas go on with the new one."),
    isExpired && field("Expires", expires, "This grant has expired, so it needs a new duration."),
  ];
  const body = () => (isExpired ? { expires: expires.value.trim() } : {});
  const path = `grants/${encodeURIComponent(name)}/rotate`;
  confirm({ title: `Rotate ${name}?`, content, button: el("button", "primary", "Rotate token"), path, body }, refresh);
}

/**
 * @param {string} name
 * @param {() => void} refresh
 */
function revoke(name, refresh) {
  const content = el("p", "", "Its calls and sessions end at once. This cannot be undone, nor the name used again.");
  const path = `grants/${encodeURIComponent(name)}/revoke`;
  confirm({ title: `Revoke ${name}?`, content, button: el("button", "danger", "Revoke grant"), path }, refresh);
}

/**
 * @param {string} name
 * @param {string} token
 */
function showToken(name, token) {
  const secret = el("pre", "block token", token);
  const button = el("button", { class: "primary", autofocus: true }, "Copy");
  async function copy() {
    getSelection()?.selectAllChildren(secret);
    if (!navigator.clipboard) throw new Error("Without HTTPS the page cannot copy. The token is selected for you.");
    await navigator.clipboard.writeText(token);
    patch(button, "Copied");
  }
  dialog(`The token of ${name}`, () =>
    form(copy, [el("p", "", "Keep it now. It is not shown again."), secret], button),
  );
}
