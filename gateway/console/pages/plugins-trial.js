// Tries a call against the current chain.

import { request } from "../lib/api.js";
import { el, patch } from "../lib/dom.js";
import { jsonBlock } from "../lib/json.js";
import { badge, chargeList, field, form, input, muted, verdictTable } from "../lib/parts.js";

export function trialForm() {
  const server = el("select", { required: true });
  const tool = input({ required: true });
  const grant = input({ placeholder: "local" });
  const values = el("textarea", { rows: 5, placeholder: "{}", spellcheck: "false", autocapitalize: "off" });
  const result = el("div", { class: "stack", role: "status" }, muted("The outcome and each verdict appear here."));

  async function send() {
    patch(result);
    // The arguments go as text, so that numbers keep their spelling.
    const call = { server: server.value, tool: tool.value.trim(), arguments: values.value.trim() || "{}" };
    patch(result, describe(await request("POST", "try", { ...call, grant: grant.value.trim() || undefined })));
  }

  const names = el("div", "fields", field("Server", server), field("Tool", tool), field("Grant", grant));
  const element = el(
    "section",
    "card trial",
    el("h2", "card-title", "Try a call", muted("Nothing is run, counted or recorded.")),
    form(send, [names, field("Arguments", values)], el("button", "primary", "Try")),
    result,
  );
  const option = (/** @type {string} */ name) => el("option", { value: name, "data-key": name }, name);
  return { element, offer: (/** @type {string[]} */ servers) => patch(server, servers.map(option)) };
}

/** @param {Trial} trial */
function describe({ outcome, message, category, verdicts, charges, arguments_text }) {
  return [
    el("p", "subject", badge(outcome), category && badge(category)),
    message && el("p", "", message),
    verdictTable(verdicts),
    chargeList(charges),
    outcome === "allowed" && arguments_text && [el("h3", "", "The server would get"), jsonBlock(arguments_text)],
  ];
}
