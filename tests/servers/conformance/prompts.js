import { inputRequired } from "@modelcontextprotocol/server";
import { embedded, form, fromUser, image, text } from "./content.js";
import { hasAnswers } from "./rounds.js";

const messages = (...contents) => ({ messages: contents.map(fromUser) });

function withContext(call) {
  const inputRequests = { user_context: form("In what context?", { context: { type: "string" } }) };
  if (!hasAnswers(call, inputRequests)) return inputRequired({ inputRequests });
  return messages(text(`Consider ${JSON.stringify(call.inputResponses)}`));
}

export const prompts = {
  test_simple_prompt: { run: () => messages(text("Say something")) },
  test_prompt_with_arguments: {
    takes: ["arg1", "arg2"],
    run: (_, { arg1, arg2 }) => messages(text(`Compare ${arg1} with ${arg2}`)),
  },
  test_prompt_with_embedded_resource: {
    takes: ["resourceUri"],
    run: (_, { resourceUri }) => messages(embedded(resourceUri, "Embedded"), text("Summarise this")),
  },
  test_prompt_with_image: { run: () => messages(image, text("Describe this")) },
  test_input_required_result_prompt: { run: withContext },
};
