// Supplied by `wicket plugin build`, and described in wicket.d.ts.

import host from "wicket:policy/call@0.1.0";
import keys from "wicket:policy/store@0.1.0";

export class Unreadable extends Error {}
export class Refused extends Error {}

// A message may quote half a surrogate pair from the arguments, which is not UTF-8.
function reason(rule, message) {
  if (typeof rule !== "string" || typeof message !== "string") throw new TypeError("give both a rule and a message");
  return { rule, message: message.toWellFormed() };
}

export const allow = () => ({ tag: "allow" });
export const deny = (rule, message) => ({ tag: "deny", val: reason(rule, message) });
export const ask = (rule, message, expiresInSeconds = null) => ({
  tag: "ask",
  val: { reason: reason(rule, message), expiresInSeconds },
});

export const keep = () => ({ tag: "keep" });
export const replace = (response) => ({ tag: "replace", val: JSON.stringify(response) });
export const withhold = (rule, message) => ({ tag: "withhold", val: reason(rule, message) });

export function parse(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Unreadable(`The JSON cannot be read: ${error.message}.`);
  }
}

// One spelling for all that a server might take for the same key, as the gateway has it.
function fold(key) {
  const lower = key.toLowerCase().toUpperCase().toLowerCase();
  return lower.replaceAll("\u03c2", "\u03c3").replace(/i\u0307+/g, "i");
}

function request(send) {
  try {
    return send();
  } catch (error) {
    throw new Refused(error.payload ?? error.message ?? error);
  }
}

const store = {
  get: (key) => request(() => keys.get(key)) ?? undefined,
  swap: (key, expected = null, value = null, ttlSeconds = null) =>
    request(() => keys.swap(key, expected, value, ttlSeconds)),
};

export class Call {
  #arguments;
  store = store;

  get id() {
    return host.id();
  }
  get kind() {
    return host.kind();
  }
  get server() {
    return host.server();
  }
  get name() {
    return host.name();
  }
  get definition() {
    return parse(host.definition() ?? "null") ?? undefined;
  }
  get category() {
    return host.category();
  }
  get grant() {
    return host.grant();
  }
  get session() {
    return host.session() ?? undefined;
  }
  get claims() {
    return parse(host.claims());
  }
  get time() {
    return Number(host.time());
  }
  get arguments() {
    this.#arguments ??= parse(host.arguments());
    return this.#arguments;
  }

  argument(key) {
    const folded = fold(key);
    const other = Object.keys(this.arguments).find((found) => found !== key && fold(found) === folded);
    if (other !== undefined) {
      throw new Unreadable(`The key "${other}" could be taken for "${key}". Send only "${key}", once.`);
    }
    return Object.hasOwn(this.arguments, key) ? this.arguments[key] : undefined;
  }

  setArguments(replacement) {
    const text = JSON.stringify(replacement);
    request(() => host.setArguments(text));
    this.#arguments = undefined;
  }

  charge(counter, { max, seconds, rule, message, amount = 1, scope = "grant", window = "sliding" }) {
    if (!Number.isInteger(seconds)) throw new TypeError("a charge needs `seconds`, a whole number");
    host.charge({
      counter,
      scope,
      window: { tag: window, val: seconds },
      amount: unsigned(amount),
      max: unsigned(max),
      whenExceeded: reason(rule, message),
    });
  }
}

// On its way to the gateway, a number out of range could wrap round to a small one.
function unsigned(number) {
  const whole = BigInt(number);
  if (whole !== BigInt.asUintN(64, whole)) throw new RangeError(`${number} is not an unsigned 64-bit integer`);
  return whole;
}
