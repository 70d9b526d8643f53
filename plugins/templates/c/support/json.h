// A strict JSON reader. It builds no tree: a value is a view of text that json_parse has checked.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    JSON_ABSENT,
    JSON_AMBIGUOUS,
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} json_type;

typedef struct {
    json_type type;
    const char *start, *end;
} json;

// A decoded string, in UTF-8. It may hold NUL bytes, so go by `len` and never by strlen.
typedef struct {
    char *ptr;
    size_t len;
} json_text;

// Checks that the UTF-8 `text` is exactly one value. The result lives as long as `text`.
bool json_parse(const char *text, size_t len, json *value);

// The member of an object called `name`; its type is JSON_ABSENT if there is none.
// Some servers match keys in any letter case, so `Name` makes `name` JSON_AMBIGUOUS.
json json_member(json object, const char *name);

// Steps through an array or an object. Start with a zeroed `item`; `key` may be NULL.
bool json_next(json parent, json *key, json *item);

// Whether `value` is a string that decodes to `text`.
bool json_equals(json value, const char *text);

// Decodes a string; false for any other value. The caller frees `text->ptr`.
bool json_string(json value, json_text *text);

// Reads a number written as an integer; false for any other value, or if it does not fit.
bool json_integer(json value, int64_t *integer);
