// Answers the gateway's questions in the official TypeScript client, and prints what it saw as JSON.
// Usage: node typescript_asking.js old|new STEPS (URL | COMMAND...), with STEPS as in python_asking.py.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** Only a failing test waits this long. */
const PATIENCE_MS = 30_000;

const [era, steps, target, ...args] = process.argv.slice(2);
const seen = { questions: [], results: [] };

const client = new Client(
  { name: "asking", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: era === "old" ? "legacy" : "auto" } },
);

async function take({ tool, arguments: values, answers, late }) {
  const ended = Promise.withResolvers();
  client.setRequestHandler("elicitation/create", async ({ params }) => {
    seen.questions.push(params.message);
    if (late) await ended.promise;
    return answers.shift();
  });
  const call = async () =>
    (await client.callTool({ name: tool, arguments: values }, { timeout: PATIENCE_MS })).content[0].text;
  let text = await call();
  ended.resolve();
  const deadline = Date.now() + PATIENCE_MS;
  while (late && text.startsWith("[APPROVAL PENDING]") && Date.now() < deadline) text = await call();
  return text;
}

await client.connect(
  target.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args, env: process.env }),
);
try {
  seen.revision = client.getNegotiatedProtocolVersion();
  for (const step of JSON.parse(steps)) seen.results.push(await take(step));
} finally {
  console.log(JSON.stringify(seen));
  await client.close();
}
