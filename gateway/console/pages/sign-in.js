import { startSession } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { code, field, form, input } from "../lib/parts.js";

/** @param {Child[]} content */
function page(...content) {
  return el(
    "main",
    "sign-in",
    el("img", { src: "assets/icon.svg", alt: "" }),
    el("h1", "", "Wicket"),
    el("p", "muted", "Approve calls, and see what agents do."),
    content,
  );
}

/** @param {string} [problem] */
export function signInByLink(problem) {
  return page(
    problem && el("p", { class: "problem", role: "alert" }, problem),
    el(
      "p",
      "muted",
      "This console's link signs in once. For a new one, end the command and run it again:",
      code("wicket console"),
    ),
  );
}

/**
 * @param {(session: Session) => void} enter
 * @param {string} [problem]
 */
export function signIn(enter, problem) {
  const token = input({ type: "password", required: true, placeholder: "wka_…", autocomplete: "current-password" });
  const send = async () => enter(await startSession(token.value.trim()));
  return page(
    el(
      "div",
      "card padded",
      problem && el("p", { class: "problem", role: "alert" }, problem),
      form(send, field("Admin token", token), el("button", "primary", "Sign in")),
    ),
    el("p", "muted", "To get a token, run this beside the gateway:", code("wicket admin create NAME --role approver")),
  );
}
