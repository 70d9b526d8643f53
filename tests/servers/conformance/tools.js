// The tools that finish in one request. The suite fixes their names and the shapes of their results.

import { setTimeout as pause } from "node:timers/promises";
import { audio, embedded, form, image, sample, says, text } from "./content.js";

/** The suite asks for this gap between notifications, so that they arrive one by one. */
const GAP_MS = 50;

const DEFAULTS = {
  name: { type: "string", default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
  verified: { type: "boolean", default: true },
};

const VALUES = ["option1", "option2", "option3"];
const TITLED = VALUES.map((value) => ({ const: value, title: value.toUpperCase() }));
const CHOICES = {
  untitledSingle: { type: "string", enum: VALUES },
  titledSingle: { type: "string", oneOf: TITLED },
  legacyEnum: { type: "string", enum: VALUES, enumNames: TITLED.map(({ title }) => title) },
  untitledMulti: { type: "array", items: { type: "string", enum: VALUES } },
  titledMulti: { type: "array", items: { anyOf: TITLED } },
};

async function ask(call, request) {
  return says(`The client answered ${JSON.stringify(await call.send(request))}`);
}

async function logThrice(call) {
  for (const stage of ["started", "working", "finished"]) {
    await call.log("info", stage);
    await pause(GAP_MS);
  }
  return says("Logged");
}

async function reportProgress(call) {
  const progressToken = call._meta?.progressToken;
  for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
    await call.notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
    await pause(GAP_MS);
  }
  return says("Finished");
}

/** `takes` names a tool's string arguments, unless `properties` describes them. */
export const tools = {
  test_simple_text: { run: () => says("Plain text") },
  test_image_content: { run: () => ({ content: [image] }) },
  test_audio_content: { run: () => ({ content: [audio] }) },
  test_embedded_resource: { run: () => ({ content: [embedded("test://embedded-resource", "Embedded")] }) },
  test_multiple_content_types: {
    run: () => ({ content: [text("Three kinds"), image, embedded("test://mixed-content-resource", "Embedded")] }),
  },
  test_error_handling: { run: () => ({ ...says("This tool always fails"), isError: true }) },
  test_tool_with_logging: { run: logThrice },
  test_logging_tool: { run: logThrice },
  test_tool_with_progress: { run: reportProgress },
  test_mirrored_header: {
    properties: { region: { type: "string", "x-mcp-header": "Region" } },
    run: (_, { region }) => says(`In ${region}`),
  },
  test_sampling: { takes: ["prompt"], run: (call, { prompt }) => ask(call, sample(prompt)) },
  test_elicitation: {
    takes: ["message"],
    run: (call, { message }) => ask(call, form(message, { username: { type: "string" }, email: { type: "string" } })),
  },
  test_elicitation_sep1034_defaults: { run: (call) => ask(call, form("Check these", DEFAULTS)) },
  test_elicitation_sep1330_enums: { run: (call) => ask(call, form("Choose", CHOICES)) },
};
