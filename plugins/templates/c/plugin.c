#define _GNU_SOURCE // for asprintf and memmem
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wicket.h"

static const limit pace = {
    .counter = "calls",
    .scope = WICKET_POLICY_TYPES_SCOPE_GRANT,
    .seconds = 60,
    .max = 30,
    .rule = "pace",
    .message = "At most 30 calls a minute.",
};

// An array of strings.
static json forbidden;

const char *configure(json config, interests *wanted) {
    static const char by_default[] = "[\"rm -rf\"]";
    (void)wanted;
    json_parse(by_default, strlen(by_default), &forbidden);
    if (config.type != JSON_OBJECT) return "the config must be a mapping";
    for (json key, value = {0}; json_next(config, &key, &value);) {
        if (!json_equals(key, "forbidden")) return "the only setting is `forbidden`";
        forbidden = value;
    }
    if (forbidden.type != JSON_ARRAY) return "/forbidden: `forbidden` must be a list of strings";
    for (json word = {0}; json_next(forbidden, NULL, &word);) {
        if (word.type != JSON_STRING) return "/forbidden: `forbidden` must be a list of strings";
    }
    return NULL;
}

// The caller frees `word->ptr` if there is one.
static bool find_forbidden(json_text command, json_text *word) {
    for (json item = {0}; json_next(forbidden, NULL, &item) && json_string(item, word);) {
        if (memmem(command.ptr, command.len, word->ptr, word->len)) return true;
        free(word->ptr);
    }
    return false;
}

verdict on_call(json arguments) {
    json value = json_member(arguments, "command");
    if (value.type != JSON_ABSENT) {
        json_text command, word;
        if (!json_string(value, &command)) return deny("unreadable", "Give `command` in lower case, as a string.");
        bool found = find_forbidden(command, &word);
        free(command.ptr);
        if (found) {
            char *message;
            if (asprintf(&message, "Do not use `%s`.", word.ptr) < 0) abort();
            verdict denial = deny("forbidden-command", message);
            free(message);
            free(word.ptr);
            return denial;
        }
    }
    charge(pace, 1);
    return allow();
}
