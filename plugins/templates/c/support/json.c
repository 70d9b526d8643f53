#include "json.h"

#include <stdlib.h>
#include <string.h>

#include "fold_tables.h"

// Bounds the recursion, and so the stack. It is the gateway's default `limits.depth`.
enum { MAX_DEPTH = 128 };

typedef struct {
    const char *at, *end;
} cursor;

static bool take(cursor *c, char expected) {
    if (c->at == c->end || *c->at != expected) return false;
    c->at++;
    return true;
}

static bool take_word(cursor *c, const char *word) {
    size_t len = strlen(word);
    if ((size_t)(c->end - c->at) < len || memcmp(c->at, word, len) != 0) return false;
    c->at += len;
    return true;
}

static void skip_space(cursor *c) {
    while (take(c, ' ') || take(c, '\n') || take(c, '\r') || take(c, '\t')) {}
}

static bool take_mark(cursor *c, char mark) {
    skip_space(c);
    return take(c, mark);
}

static bool take_digits(cursor *c) {
    const char *start = c->at;
    while (c->at < c->end && *c->at >= '0' && *c->at <= '9') c->at++;
    return c->at > start;
}

static bool take_number(cursor *c) {
    take(c, '-');
    if (!take(c, '0') && !take_digits(c)) return false;
    if (take(c, '.') && !take_digits(c)) return false;
    if (!take(c, 'e') && !take(c, 'E')) return true;
    if (!take(c, '+')) take(c, '-');
    return take_digits(c);
}

// The four hexadecimal digits of a UTF-16 code unit.
static bool take_unit(cursor *c, uint32_t *unit) {
    if (c->end - c->at < 4) return false;
    *unit = 0;
    for (int i = 0; i < 4; i++) {
        char digit = *c->at++, lower = digit | 0x20;
        if (digit >= '0' && digit <= '9') *unit = *unit * 16 + (digit - '0');
        else if (lower >= 'a' && lower <= 'f') *unit = *unit * 16 + (lower - 'a' + 10);
        else return false;
    }
    return true;
}

// What follows `\u`. Half of a surrogate pair is refused.
static bool take_code_point(cursor *c, uint32_t *point) {
    uint32_t low;
    if (!take_unit(c, point)) return false;
    if (*point < 0xD800 || *point > 0xDFFF) return true;
    if (*point > 0xDBFF || !take_word(c, "\\u") || !take_unit(c, &low)) return false;
    if (low < 0xDC00 || low > 0xDFFF) return false;
    *point = 0x10000 + ((*point - 0xD800) << 10) + (low - 0xDC00);
    return true;
}

static size_t write_utf8(uint32_t point, char *out) {
    static const unsigned char lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t last = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = last; i > 0; i--, point >>= 6) out[i] = (char)(0x80 | (point & 0x3F));
    out[0] = (char)(lead[last] | point);
    return last + 1;
}

// Decodes one byte or escape of a string into one to four bytes. Returns how many, or 0 if it is invalid.
static size_t take_piece(cursor *c, char *out) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    uint32_t point;
    if (c->at == c->end || (unsigned char)*c->at < 0x20) return 0;
    if (!take(c, '\\')) {
        *out = *c->at++;
        return 1;
    }
    if (take(c, 'u')) return take_code_point(c, &point) ? write_utf8(point, out) : 0;
    for (size_t i = 0; escapes[i]; i++) {
        if (!take(c, escapes[i])) continue;
        *out = meanings[i];
        return 1;
    }
    return 0;
}

// What follows an opening quote.
static bool finish_string(cursor *c) {
    char piece[4];
    while (!take(c, '"')) {
        if (!take_piece(c, piece)) return false;
    }
    return true;
}

static bool take_value(cursor *c, int depth, json *value);

// What follows an opening bracket or brace.
static bool finish_items(cursor *c, int depth, char close) {
    json item;
    if (depth >= MAX_DEPTH) return false;
    if (take_mark(c, close)) return true;
    do {
        if (close == '}' && !(take_mark(c, '"') && finish_string(c) && take_mark(c, ':'))) return false;
        if (!take_value(c, depth + 1, &item)) return false;
    } while (take_mark(c, ','));
    return take(c, close);
}

static json_type take_any(cursor *c, int depth) {
    if (take(c, '"')) return finish_string(c) ? JSON_STRING : JSON_ABSENT;
    if (take(c, '[')) return finish_items(c, depth, ']') ? JSON_ARRAY : JSON_ABSENT;
    if (take(c, '{')) return finish_items(c, depth, '}') ? JSON_OBJECT : JSON_ABSENT;
    if (take_word(c, "null")) return JSON_NULL;
    if (take_word(c, "true")) return JSON_TRUE;
    if (take_word(c, "false")) return JSON_FALSE;
    return take_number(c) ? JSON_NUMBER : JSON_ABSENT;
}

static bool take_value(cursor *c, int depth, json *value) {
    skip_space(c);
    value->start = c->at;
    value->type = take_any(c, depth);
    value->end = c->at;
    return value->type != JSON_ABSENT;
}

bool json_parse(const char *text, size_t len, json *value) {
    cursor c = {text, text + len};
    bool valid = take_value(&c, 0, value);
    skip_space(&c);
    if (valid && c.at == c.end) return true;
    *value = (json){0};
    return false;
}

bool json_next(json parent, json *key, json *item) {
    json name = {0};
    if (parent.type != JSON_ARRAY && parent.type != JSON_OBJECT) return false;
    cursor c = {item->end ? item->end : parent.start + 1, parent.end - 1};
    take_mark(&c, ',');
    if (parent.type == JSON_OBJECT && !(take_value(&c, 0, &name) && take_mark(&c, ':'))) return false;
    if (key) *key = name;
    return take_value(&c, 0, item);
}

// One character of UTF-8.
static uint32_t take_letter(cursor *c) {
    unsigned char lead = *c->at++;
    int more = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    uint32_t point = more ? lead & (0x3F >> more) : lead;
    for (; more > 0 && c->at < c->end; more--) point = point << 6 | (*c->at++ & 0x3F);
    return point;
}

// Writes the one to three letters that `point` folds to, and returns how many.
static size_t fold_letter(uint32_t point, uint32_t *out) {
    *out = point;
    for (size_t i = 0; i < sizeof FOLD_RUNS / sizeof *FOLD_RUNS && FOLD_RUNS[i].first <= point; i++) {
        if (point > FOLD_RUNS[i].last || (point - FOLD_RUNS[i].first) % FOLD_RUNS[i].step != 0) continue;
        *out = point + FOLD_RUNS[i].shift;
        return 1;
    }
    for (size_t i = 0; point >= 0x80 && i < sizeof FOLD_EXPANSIONS / sizeof *FOLD_EXPANSIONS; i++) {
        if (FOLD_EXPANSIONS[i].point != point) continue;
        memcpy(out, FOLD_EXPANSIONS[i].letters, sizeof FOLD_EXPANSIONS[i].letters);
        return out[2] ? 3 : 2;
    }
    return 1;
}

// Reads text in one spelling for all that a server might take for it, as the gateway does.
typedef struct {
    cursor text;
    uint32_t letters[3], last;
    size_t next, count;
} folding;

enum { DOT_ABOVE = 0x307, END_OF_TEXT = 0x110000 };

static uint32_t take_folded(folding *f) {
    uint32_t letter;
    do {
        if (f->next == f->count) {
            if (f->text.at == f->text.end) return END_OF_TEXT;
            f->count = fold_letter(take_letter(&f->text), f->letters);
            f->next = 0;
        }
        letter = f->letters[f->next++];
    } while (letter == DOT_ABOVE && f->last == 'i');
    return f->last = letter;
}

static bool same_but_for_case(json key, const char *name) {
    json_text text;
    if (!json_string(key, &text)) return false;
    folding one = {.text = {text.ptr, text.ptr + text.len}}, other = {.text = {name, name + strlen(name)}};
    uint32_t letter;
    bool same;
    do {
        letter = take_folded(&one);
        same = letter == take_folded(&other);
    } while (same && letter != END_OF_TEXT);
    free(text.ptr);
    return same;
}

json json_member(json object, const char *name) {
    json key, item = {0}, found = {0};
    while (json_next(object, &key, &item)) {
        if (!same_but_for_case(key, name)) continue;
        if (found.type != JSON_ABSENT || !json_equals(key, name)) return (json){.type = JSON_AMBIGUOUS};
        found = item;
    }
    return found;
}

bool json_equals(json value, const char *text) {
    if (value.type != JSON_STRING) return false;
    cursor c = {value.start + 1, value.end - 1};
    size_t left = strlen(text), len;
    char piece[4];
    for (; (len = take_piece(&c, piece)); text += len, left -= len) {
        if (len > left || memcmp(piece, text, len) != 0) return false;
    }
    return left == 0;
}

bool json_string(json value, json_text *text) {
    if (value.type != JSON_STRING) return false;
    cursor c = {value.start + 1, value.end - 1};
    // Decoding never makes a string longer, and its quotes leave room for a final NUL.
    *text = (json_text){malloc(value.end - value.start), 0};
    if (!text->ptr) abort();
    for (size_t len; (len = take_piece(&c, text->ptr + text->len));) text->len += len;
    text->ptr[text->len] = '\0';
    return true;
}

bool json_integer(json value, int64_t *integer) {
    if (value.type != JSON_NUMBER) return false;
    cursor c = {value.start, value.end};
    int sign = take(&c, '-') ? -1 : 1;
    int64_t sum = 0;
    for (; c.at < c.end; c.at++) {
        if (*c.at < '0' || *c.at > '9') return false;
        if (__builtin_mul_overflow(sum, 10, &sum)) return false;
        if (__builtin_add_overflow(sum, sign * (*c.at - '0'), &sum)) return false;
    }
    *integer = sum;
    return true;
}
