// The tools of both single-era servers. Each call and cancellation is a line in the journal, a file
// named by the first argument, so that the record is whole however many processes the gateway starts.

import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";

const journal = process.argv[2];
const record = (line) => appendFileSync(journal, `${line}\n`);
const says = (text) => ({ content: [{ type: "text", text }] });

export const QUESTION = {
  message: "Who is there?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
};

export const greeting = (answer) => says(`${answer.action}: hello, ${answer.content?.name}`);

// `call` hides the SDKs' differences: it has `signal`, `progress(n)` and `greet()`.
const tools = {
  echo: (_, { text }) => says(text),
  async count(call) {
    for (const step of [1, 2, 3]) await call.progress(step);
    // Clients drop progress that they get to after the result, so this waits to be told that it was seen.
    await recorded("release");
    return says("counted");
  },
  release: () => says("released"),
  async hang(call) {
    const cancelled = once(call.signal, "abort");
    await call.progress(1);
    await cancelled;
    record("cancelled");
    return says("too late");
  },
  async await_cancellation() {
    await recorded("cancelled");
    return says("seen");
  },
  greet: (call) => call.greet(),
  forbidden: () => says("the policy should have stopped this"),
  hidden: () => says("the policy should have hidden this"),
};

async function recorded(line) {
  while (!readFileSync(journal, "utf8").split("\n").includes(line)) await pause(10, undefined, { ref: false });
}

export const listTools = () => ({
  tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })),
});

export function callTool(params, { signal, notify, greet }) {
  record(params.name);
  const progressToken = params._meta?.progressToken;
  const progress = (progress) =>
    notify({ method: "notifications/progress", params: { progressToken, progress, total: 3 } });
  return tools[params.name]({ signal, progress, greet }, params.arguments);
}
