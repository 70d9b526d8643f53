// Numbers and times as people read them.

const NUMBER = new Intl.NumberFormat("en");
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const DATE = new Intl.DateTimeFormat("en", { dateStyle: "medium" });

/** @param {number} value */
export const number = (value) => NUMBER.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {string} time */
export const date = (time) => DATE.format(new Date(time));

/**
 * The local time, with the day unless that is today.
 * @param {string} time
 */
export function moment(time) {
  const then = new Date(time);
  const isToday = then.toDateString() === new Date().toDateString();
  return isToday ? CLOCK.format(then) : `${DAY.format(then)}, ${CLOCK.format(then)}`;
}

/**
 * The two largest units, as in `14m 52s`.
 * @param {number} seconds
 */
export function span(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const amounts = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const first = amounts.findIndex(Boolean);
  const parts = amounts.map((amount, index) => (amount ? amount + "dhms"[index] : ""));
  return first < 0 ? "0s" : `${parts[first]} ${parts[first + 1] ?? ""}`.trim();
}

/** @param {number | null} micros */
export function elapsed(micros) {
  if (micros === null) return "";
  if (micros < 1000) return `${Math.round(micros)} µs`;
  if (micros < 1e6) return `${(micros / 1000).toFixed(micros < 1e4 ? 1 : 0)} ms`;
  return micros < 6e7 ? `${(micros / 1e6).toFixed(1)} s` : span(micros / 1e6);
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
