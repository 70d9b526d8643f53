// What a plugin defines, and helpers for its answers. bindings/policy.h has the whole interface.
#pragma once

#include "json.h"
#include "policy.h"

typedef wicket_policy_types_verdict_t verdict;
typedef wicket_policy_types_review_t review;
typedef wicket_policy_types_interests_t interests;

// Decides one call. `arguments` is an object, and lives until the function returns.
verdict on_call(json arguments);

// The hooks below are optional.

// Runs once for each instance; `config` lives as long as that. Returns NULL, or why the plugin must not load.
// Set WICKET_POLICY_TYPES_INTERESTS_* in `wanted` to see more than tool calls.
const char *configure(json config, interests *wanted);

// Whether the caller sees a listed entry. Needs the LISTINGS interest.
bool on_list(void);

// Reviews the server's response. Needs the RESULTS interest.
review on_result(json response);

// These copy their strings. `rule` is for the operator, `message` for the agent.
verdict allow(void);
verdict deny(const char *rule, const char *message);
verdict ask(const char *rule, const char *message);
review keep(void);
review withhold(const char *rule, const char *message);

typedef struct {
    const char *counter;
    // One of WICKET_POLICY_TYPES_SCOPE_*.
    wicket_policy_types_scope_t scope;
    uint32_t seconds;
    // Whether the window is aligned to the Unix epoch, instead of sliding.
    bool fixed;
    uint64_t max;
    const char *rule, *message;
} limit;

// Asks for `amount` of a limit. The gateway takes it only if the call goes ahead.
void charge(limit limit, uint64_t amount);
