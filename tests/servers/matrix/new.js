// A server that accepts only 2026-07-28, on version 2 of the TypeScript SDK.
// Usage: node new.js JOURNAL stdio|http

import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, inputRequired, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { listen } from "../conformance/http.js";
import { callTool, greeting, listTools, QUESTION } from "./tools.js";

const STATE = "asked for a name";

function greet(call) {
  if (call.requestState() === STATE) return greeting(call.inputResponses.visitor);
  return inputRequired({ inputRequests: { visitor: inputRequired.elicit(QUESTION) }, requestState: STATE });
}

function makeServer() {
  const server = new Server({ name: "new", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", listTools);
  server.setRequestHandler("tools/call", ({ params }, { mcpReq: call }) =>
    callTool(params, { signal: call.signal, notify: call.notify, greet: () => greet(call) }),
  );
  return server;
}

if (process.argv[3] === "http") {
  listen(toNodeHandler(createMcpHandler(makeServer, { legacy: "reject" })));
} else {
  serveStdio(makeServer, { legacy: "reject" });
}
