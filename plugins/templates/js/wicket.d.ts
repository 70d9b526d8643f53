// What a Wicket plugin works with. Supplied by `wicket plugin build`.
//
// plugin.js (or plugin.ts) exports `onCall`, and any of the others that it needs. None is async.
//
//   configure(config: unknown): Config                               throw to refuse it
//   onCall(call: Call, config: Config): Verdict
//   onList(call: Call, config: Config): boolean                      whether the caller sees the entry
//   onResult(call: Call, config: Config, response: object): Review
//   interests = ["resources", "prompts"]                             decide these too, besides tools

/** The use of a tool, resource or prompt. Nothing is copied from the gateway until it is read. */
export class Call {
  /** The same when a hook runs again for this call, and on a retry that picks up its approval. */
  readonly id: string;
  readonly kind: "tool" | "resource" | "prompt";
  readonly server: string;
  /** The server's own name for the tool or prompt, or the resource's URI. */
  readonly name: string;
  /** Its entry in the server's list, if it has one. */
  readonly definition: Record<string, unknown> | undefined;
  readonly category: "read" | "write" | "execute" | "destructive" | "financial";
  readonly grant: string;
  readonly session: string | undefined;
  /** The verified claims of the caller's token. */
  readonly claims: Record<string, unknown>;
  /** Milliseconds since the Unix epoch. Tests and replays set it. */
  readonly time: number;
  /** All of them. To judge one, use `argument`. */
  readonly arguments: Record<string, unknown>;
  readonly store: Store;
  /** Some servers match keys in any letter case, so another spelling of `key` throws `Unreadable`. */
  argument(key: string): unknown;
  /** Only in `onCall`, and with the `rewrite` permission. */
  setArguments(replacement: Record<string, unknown>): void;
  /** Only in `onCall`. Once the whole chain agrees, the gateway takes every charge, or none and denies. */
  charge(counter: string, quota: Quota): void;
}

export interface Quota {
  max: number | bigint;
  seconds: number;
  rule: string;
  message: string;
  /** By default 1. */
  amount?: number | bigint;
  /** By default "grant". */
  scope?: "session" | "grant" | "server" | "global";
  /** By default "sliding". */
  window?: "sliding" | "fixed";
}

/** The plugin's own keys, kept across swaps and restarts. Needs the `store` permission. */
export interface Store {
  get(key: string): string | undefined;
  /** Writes `value`, or deletes the key, only if it still holds `expected`. Says whether it did. */
  swap(key: string, expected: string | undefined, value: string | undefined, ttlSeconds?: number): boolean;
}

export type Verdict = { readonly tag: "allow" | "deny" | "ask" };
export type Review = { readonly tag: "keep" | "replace" | "withhold" };

/** No objection. Another plugin may still have one. */
export function allow(): Verdict;
/** `rule` is for the operator, `message` for the agent. */
export function deny(rule: string, message: string): Verdict;
/** Run the call only if a person approves it. */
export function ask(rule: string, message: string, expiresInSeconds?: number): Verdict;

export function keep(): Review;
/** `response` holds a `result` or an `error`. */
export function replace(response: object): Review;
export function withhold(rule: string, message: string): Review;

/** A value cannot be judged. Uncaught, it stops the call with the rule `unreadable`. */
export class Unreadable extends Error {}
/** The gateway's reason for not doing what the plugin asked, such as a missing permission. */
export class Refused extends Error {}
/** `JSON.parse`, but it throws `Unreadable`. */
export function parse(text: string): unknown;
