// A grant's servers, expiry and policy: to read, and as the fields of a form.

import { el } from "../lib/dom.js";
import { code, facts, field, input, muted } from "../lib/parts.js";
import { textLines } from "../lib/text.js";

const LOST_POLICY = "The store has lost this grant's policy. Its requests are refused until one is set again.";
const INSTANT = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

/** @param {string | null} time */
const instant = (time) => time && el("time", { title: time }, INSTANT.format(new Date(time)));

/**
 * While no gateway runs, nothing is known of any name.
 * @param {string[]} running
 * @param {string} name
 */
const lacks = (running, name) => running.length > 0 && !running.includes(name);

const unknownMark = () => el("span", { class: "badge warn", title: "No running gateway has this server" }, "unknown");

/**
 * @param {string[] | null} servers
 * @param {(name: string) => boolean} isUnknown
 */
function serverList(servers, isUnknown) {
  const item = (/** @type {string} */ name) => el("span", "", code(name), isUnknown(name) && [" ", unknownMark()]);
  return servers ? servers.map((name, index) => [index > 0 && ", ", item(name)]) : muted("all");
}

/**
 * @param {Grant} grant
 * @param {string[]} running
 */
export const serversOf = ({ servers }, running) => serverList(servers, (name) => lacks(running, name));

/** @param {GrantDetail} grant */
export function termsToRead(grant) {
  const terms = facts({
    Status: grant.status,
    Servers: serverList(grant.servers, (name) => grant.unknown_servers.includes(name)),
    Created: instant(grant.created),
    Updated: instant(grant.updated),
    Expires: instant(grant.expires) ?? "never",
    Policy: grant.policy === null && (grant.has_policy ? LOST_POLICY : "none"),
  });
  const policy = grant.policy !== null && textLines(grant.policy.replaceAll("\r\n", "\n"));
  return el("div", "stack", terms, policy && [el("h3", "", "Policy"), el("pre", "block", policy)]);
}

/**
 * @param {HTMLInputElement} box
 * @param {Child[]} words
 */
const choice = (box, ...words) => el("label", "choice", box, el("span", "", words));

/**
 * `read` gives the chosen names, or null for every server.
 * @param {string[]} running
 * @param {string[] | null} had
 */
function serverChoice(running, had) {
  const every = el("input", { type: "checkbox", checked: had === null, change: widen });
  const boxes = Array.from(new Set([...running, ...(had ?? [])]), (name) =>
    el("input", { type: "checkbox", value: name, checked: had?.includes(name), change: narrow }),
  );
  const others = input({ input: narrow });
  const sure = el("input", { type: "checkbox" });
  const doubt = choice(sure, "No running gateway has this server. Keep it: it will be added later.");
  const typed = () => others.value.match(/[^\s,]+/g) ?? [];
  const unknown = () => typed().filter((name) => lacks(running, name));
  doubt.hidden = true;

  /** @param {Event} event */
  function narrow({ target }) {
    every.checked = false;
    doubt.hidden = unknown().length === 0;
    if (target === others) sure.checked = false;
  }

  function widen() {
    if (!every.checked) return;
    for (const box of boxes) box.checked = false;
    others.value = "";
    doubt.hidden = true;
  }

  function read() {
    if (every.checked) return null;
    if (unknown().length && !sure.checked) {
      throw new Error(`No running gateway has a server named ${unknown().join(", ")}. Correct it, or tick the box.`);
    }
    const names = [...boxes.filter((box) => box.checked).map((box) => box.value), ...typed()];
    if (names.length === 0) throw new Error("Choose at least one server.");
    return names.sort();
  }

  const fields = el(
    "fieldset",
    "server-choice",
    el("legend", "", "Servers"),
    choice(every, "Every server, also those added later"),
    boxes.map((box) => choice(box, code(box.value), lacks(running, box.value) && [" ", unknownMark()])),
    field("Other servers", others, "Names of servers that do not run yet, separated by commas."),
    doubt,
  );
  return { fields, read, allowsUnknown: () => sure.checked };
}

/** @typedef {{servers?: string[] | null, expires?: string | null, policy?: string | null}} Edits */

/**
 * Carries what was ticked and unticked over to a list that someone else has changed meanwhile.
 * @param {Edits} edits
 * @param {GrantDetail} read what they were made on
 * @param {GrantDetail} latest
 * @returns {Edits}
 */
export function rebase(edits, { servers: old }, { servers: theirs }) {
  const ours = edits.servers;
  if (!ours || !theirs) return edits;
  const kept = theirs.filter((name) => ours.includes(name) || (old && !old.includes(name)));
  const added = ours.filter((name) => old && !old.includes(name));
  return { ...edits, servers: Array.from(new Set([...kept, ...added])) };
}

/**
 * The terms that both have changed, and that `rebase` cannot merge.
 * @param {Edits} edits
 * @param {GrantDetail} read
 * @param {GrantDetail} latest
 */
export function clashes(edits, read, latest) {
  const isMerged = edits.servers && latest.servers;
  const keys = /** @type {const} */ (["servers", "expires", "policy"]);
  const theirs = keys.filter((key) => JSON.stringify(read[key]) !== JSON.stringify(latest[key]));
  return theirs.filter((key) => key in edits && !(key === "servers" && isMerged));
}

/**
 * `changes` gives only what differs from `grant`.
 * @param {string[]} running the servers to choose from
 * @param {GrantDetail} [grant] absent for a new one
 * @param {Edits} [edits] what the fields start with in place of the grant's own
 */
export function termsToEdit(running, grant, edits) {
  /** @type {Required<Edits>} */
  const had = {
    servers: grant?.servers ?? null,
    expires: grant?.expires ?? null,
    // As a text area gives it back.
    policy: grant?.policy?.replace(/\r\n?/g, "\n") ?? null,
  };
  const shown = { ...had, ...edits };
  const servers = serverChoice(running, shown.servers);
  const expires = input({ placeholder: "Never", value: shown.expires });
  const policy = el("textarea", { rows: shown.policy ? 10 : 4, spellcheck: "false", placeholder: "None" });
  policy.value = shown.policy ?? "";

  function changes() {
    const entered = {
      servers: servers.read(),
      expires: expires.value.trim().replace(/^never$/i, "") || null,
      policy: policy.value.trim() ? policy.value : null,
    };
    const before = new Map(Object.entries(had).map(([key, value]) => [key, JSON.stringify(value)]));
    /** @type {Edits} */
    const changed = Object.fromEntries(
      Object.entries(entered).filter(([key, value]) => JSON.stringify(value) !== before.get(key)),
    );
    return { ...changed, allow_unknown_servers: servers.allowsUnknown() };
  }

  const renewal = grant?.status === "expired" ? " A new one makes the old token work again." : "";
  const fields = [
    grant?.has_policy && grant.policy === null && el("p", "notice bad", LOST_POLICY),
    servers.fields,
    field("Expires", expires, `A duration such as 12h or 90d, or a UTC time.${renewal}`),
    field("Policy", policy, "YAML. It applies on top of each server's, and can only take away."),
  ];
  return { fields, changes };
}
