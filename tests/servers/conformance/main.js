// The server that the official conformance suite expects, for both eras at one URL.
// Usage: node main.js

import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  INVALID_PARAMS,
  isLegacyRequest,
  ProtocolError,
  Server,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { says } from "./content.js";
import { listen, withSessions } from "./http.js";
import { prompts } from "./prompts.js";
import { read, resources, resourceTemplates } from "./resources.js";
import { tools as roundTools, state } from "./rounds.js";
import { tools as plainTools } from "./tools.js";

const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true },
  completions: {},
  logging: {},
};

const announces = (change) => ({
  run: () => {
    stateless.notify[change]();
    return says("Announced");
  },
});

const tools = {
  ...plainTools,
  ...roundTools,
  test_trigger_tool_change: announces("toolsChanged"),
  test_trigger_prompt_change: announces("promptsChanged"),
};

function describeTool([name, { takes = [], properties }]) {
  properties ??= Object.fromEntries(takes.map((argument) => [argument, { type: "string" }]));
  return { name, description: name, inputSchema: { type: "object", properties, required: takes } };
}

function describePrompt([name, { takes = [] }]) {
  return { name, description: name, arguments: takes.map((argument) => ({ name: argument, required: true })) };
}

function run(table, params, call) {
  if (!Object.hasOwn(table, params.name)) throw new ProtocolError(INVALID_PARAMS, `unknown name: ${params.name}`);
  return table[params.name].run(call, params.arguments ?? {});
}

const handlers = {
  "tools/list": () => ({ tools: Object.entries(tools).map(describeTool) }),
  "tools/call": (params, call) => run(tools, params, call),
  "prompts/list": () => ({ prompts: Object.entries(prompts).map(describePrompt) }),
  "prompts/get": (params, call) => run(prompts, params, call),
  "resources/list": () => ({ resources }),
  "resources/templates/list": () => ({ resourceTemplates }),
  "resources/read": ({ uri }) => ({ contents: [read(uri)] }),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
  "completion/complete": ({ argument }) => ({ completion: { values: [`${argument.value}s`] } }),
};

function makeServer() {
  const options = { capabilities, requestState: { verify: state.verify } };
  const server = new Server({ name: "conformance-fixture", version: "1" }, options);
  for (const [method, handle] of Object.entries(handlers)) {
    server.setRequestHandler(method, ({ params }, { mcpReq }) => handle(params, mcpReq));
  }
  return server;
}

const stateless = createMcpHandler(makeServer, { legacy: "reject" });
const sessions = withSessions(WebStandardStreamableHTTPServerTransport, makeServer);

// Host and Origin are not checked here, so only the gateway can pass the DNS rebinding scenario.
const route = async (request) => ((await isLegacyRequest(request)) ? sessions(request) : stateless.fetch(request));
listen(toNodeHandler({ fetch: route }));
