// The number of calls that wait, in the navigation and in the tab's title.

import { el, patch } from "./dom.js";

export const waitingBadge = el("span", { class: "waiting", "aria-hidden": "true" });

/** @param {number} waiting */
export function showWaiting(waiting) {
  patch(waitingBadge, waiting > 0 && waiting);
  document.title = waiting > 0 ? `(${waiting}) Wicket` : "Wicket";
}
