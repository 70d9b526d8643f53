// A server that knows only the session-based revisions, on version 1 of the TypeScript SDK.
// Usage: node old.js JOURNAL stdio|http

import { toNodeHandler } from "@modelcontextprotocol/node";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { listen, withSessions } from "../conformance/http.js";
import { callTool, greeting, listTools, QUESTION } from "./tools.js";

function makeServer() {
  const server = new Server({ name: "old", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, listTools);
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal, sendNotification, requestId }) => {
    const greet = async () => greeting(await server.elicitInput(QUESTION, { relatedRequestId: requestId }));
    return callTool(params, { signal, notify: sendNotification, greet });
  });
  return server;
}

if (process.argv[3] === "http") {
  listen(toNodeHandler({ fetch: withSessions(WebStandardStreamableHTTPServerTransport, makeServer) }));
} else {
  await makeServer().connect(new StdioServerTransport());
}
