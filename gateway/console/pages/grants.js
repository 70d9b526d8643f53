// The callers, and their tokens.

import { ApiError, explain, hasRole, request } from "../lib/api.js";
import { el, patch } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { badge, dialog, empty, field, form, heading, input, muted, table } from "../lib/parts.js";
import { poll } from "../lib/poll.js";
import { clashes, rebase, serversOf, termsToEdit, termsToRead } from "./grants-terms.js";
import { showToken, showUnclosedToken } from "./grants-token.js";

const EVERY_MS = 3000;
/** A state can hold 100,000 grants. The search finds those past this many. */
const MAX_ROWS = 200;
const STATUS_ORDER = ["active", "expired", "revoked"];

/** @typedef {{session: Session, refresh: () => void}} Page */

/** @param {string} name */
const pathOf = (name) => `grants/${encodeURIComponent(name)}`;

/** @param {Visit} visit */
export function grants({ session, signal }) {
  const isAdmin = hasRole(session, "admin");
  /** @type {Grant[]} */
  let all = [];
  /** @type {string[]} */
  let running = [];
  const problem = el("div");
  const list = el("div", "card");
  const search = input({ type: "search", "aria-label": "Find a grant", placeholder: "Find a grant", input: draw });

  /**
   * A button whose dialog needs an answer from the gateway first.
   * @param {string} label
   * @param {() => Promise<void>} open
   */
  function opener(label, open, kind = "") {
    async function click() {
      if (button.ariaBusy === "true") return;
      button.ariaBusy = "true";
      patch(problem);
      await open().catch((error) => patch(problem, el("p", { class: "notice bad", role: "alert" }, explain(error))));
      button.ariaBusy = null;
    }
    const button = el("button", { type: "button", class: kind || null, click }, label);
    return button;
  }

  /** @param {Grant} grant */
  function actions({ name, status }) {
    const buttons =
      isAdmin && status !== "revoked"
        ? [
            opener("Edit", () => edit(name, page)),
            el("button", { type: "button", click: () => rotate(name, status === "expired", page) }, "Rotate"),
            el("button", { type: "button", class: "danger", click: () => revoke(name, page) }, "Revoke"),
          ]
        : opener("View", () => view(name));
    return el("div", { class: "actions", "data-key": status }, buttons);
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
    patch(list, found.length ? grantTable(found.slice(0, MAX_ROWS), running, actions) : nothing, rest);
  }

  /** @param {Grant[]} answer */
  async function show(answer) {
    running = (await findEndpoint()).servers;
    all = answer.toSorted((one, other) => STATUS_ORDER.indexOf(one.status) - STATUS_ORDER.indexOf(other.status));
    draw();
  }

  const page = { session, refresh: poll(signal, () => "grants", show, EVERY_MS) };
  const add = opener("New grant", () => create(all.length, page), "primary");
  // Once the page is in the document.
  queueMicrotask(() => showUnclosedToken(session));
  return [heading("Grants", "Who may call, and which servers.", search, isAdmin && add), problem, list];
}

/** @returns {Promise<Endpoint>} */
const findEndpoint = () => request("GET", "endpoint");

/**
 * @param {string} name
 * @returns {Promise<GrantDetail>}
 */
const findGrant = (name) => request("GET", pathOf(name));

/**
 * @param {Grant[]} rows
 * @param {string[]} running
 * @param {(grant: Grant) => Child} actions
 */
function grantTable(rows, running, actions) {
  /** @type {Record<string, (grant: Grant) => Child>} */
  const columns = {
    Name: ({ name }) => el("a", { href: `#/activity?grant=${encodeURIComponent(name)}` }, name),
    Status: ({ status }) => badge(status),
    Servers: (grant) => serversOf(grant, running),
    Policy: ({ has_policy }) => (has_policy ? "its own" : muted("none")),
    Created: ({ created, rotated }) => [date(created), rotated && el("small", "muted", `rotated ${date(rotated)}`)],
    Expires: ({ expires }) => (expires ? el("time", { title: expires }, date(expires)) : muted("never")),
    Actions: actions,
  };
  return table("grants", rows, columns, ({ name }) => name);
}

/**
 * Asks, posts, and shows the token if the answer has one.
 * @param {{title: string, content: Child, button: HTMLElement, path: string, body?: () => object}} change
 * @param {Page} page
 */
function confirm({ title, content, button, path, body }, { session, refresh }) {
  dialog(title, (close) => {
    async function send() {
      /** @type {{name: string, token?: string}} */
      const { name, token } = await request("POST", path, body?.());
      // The token is shown even if its address cannot be had.
      const endpoint = token ? await findEndpoint().catch(() => null) : null;
      close();
      refresh();
      if (token) showToken({ name, token, url: endpoint?.url ?? null, shownTo: session.name });
    }
    return form(send, content, button);
  });
}

/**
 * @param {number} existing
 * @param {Page} page
 */
async function create(existing, page) {
  const terms = termsToEdit((await findEndpoint()).servers);
  const name = input({ required: true, maxlength: 64, autofocus: true });
  const content = [
    existing === 0 && el("p", "notice warn", "The first grant closes the endpoint to callers without a token."),
    field("Name", name, "What plugins and the audit log call this caller."),
    terms.fields,
  ];
  const body = () => ({ name: name.value.trim(), ...terms.changes() });
  confirm({ title: "New grant", content, button: el("button", "primary", "Create"), path: "grants", body }, page);
}

/** @param {string} name */
async function view(name) {
  const grant = await findGrant(name);
  dialog(name, () => termsToRead(grant));
}

/**
 * @param {string} name
 * @param {Page} page
 */
async function edit(name, { refresh }) {
  let [{ servers }, grant] = await Promise.all([findEndpoint(), findGrant(name)]);
  let terms = termsToEdit(servers, grant);
  const fields = el("div", "form", terms.fields);

  async function save() {
    const edits = terms.changes();
    try {
      await request("POST", `${pathOf(name)}/update`, { ...edits, if_revision: grant.revision });
    } catch (error) {
      const latest = error instanceof ApiError && error.status === 409 ? await findGrant(name) : grant;
      if (latest.revision === grant.revision) throw error;
      const lost = clashes(edits, grant, latest).map((key) => (key === "expires" ? "expiry" : key));
      terms = termsToEdit(servers, latest, rebase(edits, grant, latest));
      grant = latest;
      const theirs = el(
        "details",
        { open: lost.length > 0 },
        el("summary", "", "The grant as it is now"),
        termsToRead(latest),
      );
      fields.replaceChildren(el("div", "form", theirs, terms.fields));
      const advice = lost.length
        ? `Saving again replaces their ${lost.join(" and ")}, shown above, with yours.`
        : "The form now has their changes and yours. Check it, and save again.";
      throw new Error(`Not saved: someone else has changed this grant. ${advice}`);
    }
  }

  dialog(`Edit ${name}`, (close) => {
    const note = el("p", "", "The token stays. A change holds within a second, in open sessions too.");
    return form(() => save().then(close).then(refresh), [note, fields], el("button", "primary", "Save"));
  });
}

/**
 * @param {string} name
 * @param {boolean} isExpired
 * @param {Page} page
 */
function rotate(name, isExpired, page) {
  const expires = input({ required: true, placeholder: "90d" });
  const content = [
    el("p", "", "The present token stops working. Sessions and quotas go on with the new one."),
    isExpired && field("Expires", expires, "This grant has expired, so it needs a new duration."),
  ];
  const body = () => (isExpired ? { expires: expires.value.trim() } : {});
  const path = `${pathOf(name)}/rotate`;
  confirm({ title: `Rotate ${name}?`, content, button: el("button", "primary", "Rotate token"), path, body }, page);
}

/**
 * @param {string} name
 * @param {Page} page
 */
function revoke(name, page) {
  const content = el("p", "", "Its calls and sessions end at once. This cannot be undone, nor the name used again.");
  const path = `${pathOf(name)}/revoke`;
  confirm({ title: `Revoke ${name}?`, content, button: el("button", "danger", "Revoke grant"), path }, page);
}
