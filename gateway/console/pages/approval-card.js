// One call that waits for a person.

import { ApiError, explain, request } from "../lib/api.js";
import { el, patch } from "../lib/dom.js";
import { moment, span } from "../lib/format.js";
import { jsonBlock } from "../lib/json.js";
import { badge, code, facts, input, muted } from "../lib/parts.js";
import { fateOf } from "./approval-fate.js";

/** A click this soon after a card appears or moves was meant for something else. */
const ARMING_MS = 500;
/** Of the window, what the top bar and the margins take when a tall card fills the rest. */
const FRAME_PX = 100;
const URGENT_SECONDS = 60;
/** How often it asks whether an approved call has run, once the first few answers said no. */
const FOLLOW_EVERY_MS = 4000;
const PROMPT_LOOKS = 5;

/**
 * Whether all of it is in view below the top bar, or as much as fits.
 * @param {Element} element
 */
function isInView(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  const covered = Math.max(0, document.querySelector(".bar")?.getBoundingClientRect().bottom ?? 0);
  return Math.min(bottom, innerHeight) - Math.max(top, covered) >= Math.min(height - 1, innerHeight - FRAME_PX);
}

/** Its element announces `resized` when the cards below it have moved. */
export class ApprovalCard {
  #id;
  #isBusy = false;
  #isArmed = false;
  #arming = 0;
  #isFinal = false;
  #isLooking = false;
  #looks = 0;
  #nextLook = 0;
  #problem = el("p", { class: "problem", role: "alert" });
  #clock = el("span");
  #status = el("p", { class: "status", role: "status" });
  #controls = el("div", "controls");
  #progress = el("div", { class: "votes", role: "status", tabindex: 0 });
  /** @type {HTMLButtonElement[]} */
  #approving = [];
  /** @type {HTMLButtonElement[]} */
  #denying = [];
  #may = { approve: false, deny: false };
  /** How many people it shows as having approved. */
  votes = 0;
  isPending = true;
  reason = input({ "aria-label": "Reason", placeholder: "Reason (optional)", spellcheck: "true" });

  /**
   * @param {Approval} approval
   * @param {boolean} mayDecide
   */
  constructor(approval, mayDecide) {
    this.#id = approval.id;
    const { id, kind, tool, server, grant, risk, category, asks, arguments_text, extras_text } = approval;
    this.grant = grant;
    this.caller = approval.caller_name ? `${approval.caller_name} (${grant})` : grant;
    const name = () => [kind !== "tool" && muted(`${kind} `), code(tool), muted(" on "), code(server)];
    const title = el("h2", { id: `approval-${id}` }, name());
    const why = asks.map(({ message, plugin, rule }) => el("p", "", message, el("small", "muted", plugin, ": ", rule)));
    const about = facts({
      Who: [el("b", "", this.caller), approval.address && muted(` from ${approval.address}`)],
      Folder: approval.folder && code(approval.folder),
      Why: why,
      Approvers: (approval.votes || (mayDecide && approval.why_not)) && this.#progress,
      Asked: [moment(approval.created), " · ", el("a", { href: `#/approvals/${id}` }, code(id))],
    });
    const values = arguments_text ? jsonBlock(arguments_text) : el("p", "block muted", "No arguments are kept.");
    const extras = extras_text && [el("h3", "muted", "Also sent"), jsonBlock(extras_text)];
    const named = el("p", "named", name(), muted(" for "), el("b", "", this.caller), muted(" · ", code(id)));
    this.element = el(
      "article",
      { class: "card approval", "data-approval": id, tabindex: -1, "aria-labelledby": title.id },
      el("header", "", title, badge(risk, `${risk} risk`), badge(category), this.#clock),
      el("div", "body", about, el("section", { "aria-label": "Arguments" }, values, extras)),
      el("footer", "", this.#status, named, this.#controls),
      this.#problem,
    );
    if (mayDecide) this.#offerDecision();
    else patch(this.#controls, muted("Your role can look, but not decide."));
  }

  #offerDecision() {
    const deny = this.#button("Deny", "danger", () => this.#decide("deny"));
    const approve = this.#button("Approve", "primary", () => this.#decide("approve"));
    const forAnHour = (/** @type {string} */ label, /** @type {boolean} */ any_arguments) =>
      this.#button(label, null, () => this.#decide("approve", { for: "1h", any_arguments }));
    const standing = [forAnHour("This call for 1 hour", false), forAnHour("Any arguments for 1 hour", true)];
    this.#approving = [...standing, approve];
    this.#denying = [deny];
    this.pause();
    // Apart from Deny and Approve, so that a slip of the pointer grants no hour.
    this.#controls.append(...standing, this.reason, deny, approve);
  }

  /**
   * @param {string} label
   * @param {string | null} kind
   * @param {() => unknown} act
   */
  #button(label, kind, act) {
    const button = el("button", { type: "button", class: kind }, label);
    // Enter also presses a button that has been scrolled away.
    button.addEventListener("click", ({ detail }) => (detail > 0 || isInView(button) ? act() : this.focus()));
    return button;
  }

  /** Takes no decision for a moment. */
  pause() {
    this.#isArmed = false;
    this.#enableButtons();
    clearTimeout(this.#arming);
    this.#arming = setTimeout(() => {
      this.#isArmed = true;
      this.#enableButtons();
    }, ARMING_MS);
  }

  #enableButtons() {
    for (const button of [...this.#approving, ...this.#denying]) {
      const may = this.#denying.includes(button) ? this.#may.deny : this.#may.approve;
      const isDisabled = !may || !this.#isArmed || this.#isBusy;
      // A disabled button would take the keys with it.
      if (isDisabled && button === document.activeElement) this.element.focus({ preventScroll: true });
      button.disabled = isDisabled;
    }
  }

  /** @param {Approval} approval */
  #showVotes({ state, votes = [], awaiting, why_not, can_approve, can_deny }) {
    // An answer that was on its way must not take a later vote back.
    if (votes.length < this.votes || (state === "pending" && !this.isPending)) return;
    this.votes = votes.length;
    const given = votes.map(({ approver, name }) => (name ? `${name} (${approver})` : approver));
    patch(
      this.#progress,
      awaiting && el("p", "", el("b", "", given.length > 0 ? "Still needs " : "Needs "), awaiting),
      given.length > 0 && el("p", "", el("b", "", "Approved by "), given.join(", ")),
      why_not && el("p", "muted", "You cannot approve: ", why_not),
    );
    if (state !== "pending") return;
    this.#may = { approve: can_approve, deny: can_deny };
    this.#enableButtons();
  }

  focus() {
    this.element.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: this.element.offsetHeight > innerHeight - FRAME_PX ? "start" : "nearest" });
  }

  /** @param {number} secondsLeft */
  tick(secondsLeft) {
    // An answer that was on its way when the call was decided must not reopen it.
    if (!this.isPending) return;
    this.#clock.className = secondsLeft < URGENT_SECONDS ? "clock urgent" : "clock";
    patch(this.#clock, `${span(secondsLeft)} left`);
  }

  /** @param {Approval} approval */
  update(approval) {
    const { state, seconds_left, approver, reason, standing } = approval;
    this.#showVotes(approval);
    if (state === "pending") return this.tick(seconds_left);
    if (this.#isFinal) return;
    const verb = state === "denied" ? "Denied" : "Approved";
    const words = approver ? `${verb} by ${approver}` : "Expired";
    const what = standing?.any_arguments ? "any arguments" : "this call";
    const terms = standing && state === "approved" && ` · ${what} until ${moment(standing.until)}`;
    this.#settle(state, [el("b", "", words), terms, reason && ` · ${reason}`], fateOf(approval));
  }

  /**
   * @param {string} state
   * @param {Child} decision
   * @param {import("./approval-fate.js").Fate} fate
   */
  #settle(state, decision, { tone, words, isFinal }) {
    if (this.isPending) this.#showProblem();
    this.isPending = false;
    this.#isFinal = isFinal;
    // The field keeps the focus, or the rest of a half-typed reason would be taken for commands.
    this.reason.readOnly = true;
    this.reason.tabIndex = -1;
    if (this.#controls.querySelector("button:focus")) this.element.focus({ preventScroll: true });
    // The hidden parts keep their room, so the cards below stay where they are.
    this.element.dataset.state = state;
    this.#status.className = `status ${tone}`;
    patch(this.#status, decision, words && el("span", "fate", words));
  }

  #showProblem(words = "") {
    if (words === this.#problem.textContent) return;
    patch(this.#problem, words);
    this.element.dispatchEvent(new Event("resized", { bubbles: true }));
  }

  /** @param {string} [words] none when it is over */
  #showBusy(words) {
    this.#isBusy = words !== undefined;
    this.element.ariaBusy = String(this.#isBusy);
    this.#enableButtons();
    if (!this.isPending) return;
    this.#status.className = "status plain";
    patch(this.#status, words);
  }

  /** Finds out why it left the queue, who has voted, or whether it has run. After a failure the next poll asks again. */
  async learnFate() {
    if (this.#isFinal || this.#isBusy || this.#isLooking || performance.now() < this.#nextLook) return;
    if (!this.isPending && ++this.#looks > PROMPT_LOOKS) this.#nextLook = performance.now() + FOLLOW_EVERY_MS;
    this.#isLooking = true;
    await this.#look();
    this.#isLooking = false;
  }

  async #look() {
    try {
      this.update(await request("GET", `approvals/${this.#id}`));
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 404)) return;
      const fate = { tone: "plain", words: "Activity has its history.", isFinal: true };
      this.#settle("expired", "No longer waiting", fate);
    }
  }

  /**
   * Nobody should decide what they cannot see, so for such a card the key only brings it into view.
   * @param {"approve" | "deny"} verb
   */
  decideByKey(verb) {
    if (isInView(this.element)) this.#decide(verb);
    else this.focus();
  }

  /**
   * @param {"approve" | "deny"} verb
   * @param {{for: string, any_arguments: boolean}} [standing]
   */
  async #decide(verb, standing) {
    if (!this.#isArmed || !this.#may[verb] || !this.isPending || this.#isBusy) return;
    this.#showProblem();
    this.#showBusy(verb === "approve" ? "Approving…" : "Denying…");
    try {
      const reason = this.reason.value.trim() || undefined;
      this.update(await request("POST", `approvals/${this.#id}/${verb}`, { reason, ...standing }));
      // It went with the vote, and is no reason for a refusal that may follow.
      if (this.isPending) this.reason.value = "";
    } catch (error) {
      // It may have counted although no answer came. And a conflict is also a lack of room for a standing approval.
      const votes = this.votes;
      await this.#look();
      const isRefused = error instanceof ApiError && error.status >= 400 && error.status < 500;
      if (this.isPending && (isRefused || this.votes === votes)) this.#showProblem(explain(error));
      else if (isRefused) this.#showProblem(`Your decision came too late: ${explain(error)}`);
    }
    this.#showBusy();
  }
}
