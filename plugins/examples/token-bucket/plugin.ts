// A token bucket for each grant, kept in the store.

import { allow, type Call, deny, type Verdict } from "./wicket.js";

interface Config {
  capacity: number;
  refillMs: number;
}

/** `since` is when the next token began to be earned. */
interface Bucket {
  tokens: number;
  since: number;
}

/** A swap fails only because another call got a token. This stays within a hook's 1,024 store operations. */
const MAX_ATTEMPTS = 500;
/** Longer than a call waits for an approval. */
const RECEIPT_SECONDS = 3600;

export function configure(config: Record<string, unknown>): Config {
  const { capacity, refill_seconds: seconds, ...others } = config;
  if (Object.keys(others).length > 0) throw new Error("the settings are `capacity` and `refill_seconds`");
  if (typeof capacity !== "number" || !Number.isSafeInteger(capacity) || capacity < 1) {
    throw new Error("/capacity: expected a whole number, 1 or more");
  }
  if (typeof seconds !== "number" || !Number.isFinite(seconds) || seconds < 0.001) {
    throw new Error("/refill_seconds: expected a number, 0.001 or more");
  }
  return { capacity, refillMs: Math.round(seconds * 1000) };
}

export function onCall(call: Call, config: Config): Verdict {
  // The hook can run again for the same call, which has then paid already.
  const receipt = `paid:${call.id}`;
  if (call.store.get(receipt) !== undefined) return allow();

  const key = `bucket:${call.grant}`;
  const now = call.time;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const stored = call.store.get(key);
    const { tokens, since } = refill(stored ? JSON.parse(stored) : { tokens: Infinity, since: now }, now, config);
    if (tokens === 0) {
      const wait = Math.ceil((since + config.refillMs - now) / 1000);
      return deny("empty", `Too many calls. Try again in ${wait} s.`);
    }
    if (call.store.swap(key, stored, JSON.stringify({ tokens: tokens - 1, since }))) {
      // After paying, so that a fault between the two can cost a token but never give one.
      call.store.swap(receipt, undefined, "", RECEIPT_SECONDS);
      return allow();
    }
  }
  return deny("busy", "Too many calls at once. Try again.");
}

function refill({ tokens, since }: Bucket, now: number, { capacity, refillMs }: Config): Bucket {
  // Concurrent calls arrive out of order, and a clock can be set back.
  const elapsed = Math.max(0, now - since);
  const earned = Math.floor(elapsed / refillMs);
  if (tokens + earned >= capacity) return { tokens: capacity, since: since + elapsed };
  return { tokens: tokens + earned, since: since + earned * refillMs };
}
