// The tools that answer `input_required` until the client has given them all they need.

import { randomBytes } from "node:crypto";
import { CLIENT_CAPABILITIES_META_KEY, createRequestStateCodec, inputRequired } from "@modelcontextprotocol/server";
import { form, roots, sample, says } from "./content.js";

export const state = createRequestStateCodec({ key: randomBytes(32) });

const name = form("What is your name?", { name: { type: "string" } });
const colour = form("What is your favorite color?", { color: { type: "string" } });
const confirm = form("Go ahead?", { ok: { type: "boolean" } });

export const hasAnswers = (call, inputRequests) =>
  Object.keys(inputRequests).every((key) => call.inputResponses?.[key]);

/** Asks without keeping state. */
function gather(call, inputRequests) {
  if (!hasAnswers(call, inputRequests)) return inputRequired({ inputRequests });
  return says(`Received ${JSON.stringify(call.inputResponses)}`);
}

/** Asks round by round, and keeps the round's number in signed state. */
async function gatherInRounds(call, ...rounds) {
  const asked = call.requestState()?.round;
  const round = asked === undefined ? 0 : asked + Number(hasAnswers(call, rounds[asked]));
  if (round === rounds.length) return says("state-ok");
  return inputRequired({ inputRequests: rounds[round], requestState: await state.mint({ round }) });
}

function gatherWhatIsOffered(call) {
  const offered = call.envelope[CLIENT_CAPABILITIES_META_KEY];
  const requests = Object.entries({ elicitation: name, sampling: sample("Say hello"), roots });
  return gather(call, Object.fromEntries(requests.filter(([capability]) => offered[capability])));
}

export const tools = {
  test_input_required_result_elicitation: { run: (call) => gather(call, { user_name: name }) },
  test_input_required_result_sampling: {
    run: (call) => gather(call, { capital_question: sample("What is the capital of France?") }),
  },
  test_input_required_result_list_roots: { run: (call) => gather(call, { client_roots: roots }) },
  test_input_required_result_request_state: { run: (call) => gatherInRounds(call, { confirm }) },
  test_input_required_result_tampered_state: { run: (call) => gatherInRounds(call, { confirm }) },
  test_input_required_result_multiple_inputs: {
    run: (call) => gatherInRounds(call, { user_name: name, greeting: sample("Say hello"), client_roots: roots }),
  },
  test_input_required_result_multi_round: { run: (call) => gatherInRounds(call, { step1: name }, { step2: colour }) },
  test_input_required_result_capabilities: { run: gatherWhatIsOffered },
  test_streaming_elicitation: { run: (call) => gather(call, { confirm }) },
  // The SDK turns a request that the client cannot serve into -32021.
  test_missing_capability: { run: (call) => gather(call, { greeting: sample("Say hello") }) },
};
