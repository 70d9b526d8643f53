// Takes the official TypeScript client through the tools of tests/servers/matrix, and prints what it saw as JSON.
// Usage: node typescript_sdk.js old|new (URL | COMMAND...)

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** Only a failing test waits this long. */
const PATIENCE_MS = 30_000;

const [era, target, ...args] = process.argv.slice(2);
const seen = { progress: [], questions: [] };

const client = new Client(
  { name: "matrix", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: era === "old" ? "legacy" : "auto" } },
);
client.setRequestHandler("elicitation/create", ({ params }) => {
  seen.questions.push(params.message);
  return { action: "accept", content: { name: "Zoë" } };
});

async function call(name, options = {}, values = {}) {
  const result = await client.callTool({ name, arguments: values }, { timeout: PATIENCE_MS, ...options });
  return { error: result.isError ?? false, text: result.content[0].text };
}

async function count() {
  const { promise: allSeen, resolve } = Promise.withResolvers();
  const onprogress = ({ progress, total }) => {
    seen.progress.push([progress, total]);
    if (progress === total) resolve();
  };
  const [result] = await Promise.all([call("count", { onprogress }), allSeen.then(() => call("release"))]);
  return result;
}

async function cancel() {
  const stop = new AbortController();
  await call("hang", { signal: stop.signal, onprogress: () => stop.abort() }).catch((error) => {
    if (!stop.signal.aborted) throw error;
  });
  return call("await_cancellation");
}

await client.connect(
  target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args, env: process.env }),
);
try {
  seen.revision = client.getNegotiatedProtocolVersion();
  seen.tools = (await client.listTools()).tools.map(({ name }) => name);
  seen.denial = await call("forbidden");
  seen.echo = await call("echo", {}, { text: "naïve\n✓" });
  seen.count = await count();
  seen.cancellation = await cancel();
  seen.greet = await call("greet");
} finally {
  console.log(JSON.stringify(seen));
  await client.close();
}
