// Tokens: names, numbers, strings and signs. Nothing here depends on the locale.
#include "language/lexer.h"

#include "base/numbers.h"
#include "formats/decimal.h"
#include "language/hints.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

static const char *skip_digits(const char *text) {
    while (is_digit(*text)) {
        text++;
    }
    return text;
}

static const char *skip_word(const char *text) {
    while (is_letter(*text) || is_digit(*text)) {
        text++;
    }
    return text;
}

int32_t number_length(const char *text, bool *is_float) {
    const char *whole_end = skip_digits(text);
    const char *end = whole_end;
    if (*end == '.' && (end > text || is_digit(end[1]))) {
        end = skip_digits(end + 1);
    }
    if (end > text && (*end == 'e' || *end == 'E')) {
        const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        end = is_digit(*exponent) ? skip_digits(exponent) : end;
    }
    *is_float = end > whole_end;
    return (int32_t)(end - text);
}

const char *read_float(const char *text, int32_t length, Number *number) {
    Decimal decimal;
    decimal_parse((Span){text, text + length}, 0, &decimal);
    *number = float_number(decimal.value);
    size_t zeros = strspn(text, "+-0.");
    bool underflows = decimal.value == 0 && zeros < (size_t)length && is_digit(text[zeros]);
    return decimal.overflows ? "large" : underflows ? "small" : NULL;
}

size_t string_length(const char *text) {
    size_t length = 0;
    while (text[length] != '"' && (unsigned char)text[length] >= ' ') {
        length++;
    }
    return length;
}

bool refuse_depth(Lexer *lexer, int32_t at) {
    return refuse(lexer, at,
                  "this expression is more than %d levels deep, counting each operator of a chain; "
                  "split it into several statements",
                  MAX_EXPRESSION_DEPTH);
}

bool refuse_large_integer(Lexer *lexer, int32_t at) {
    return refuse(lexer, at, "this integer is too large for i64; add .0 to make it a float");
}

static bool read_number(Lexer *lexer, const char *text) {
    Token *token = &lexer->token;
    bool is_float = false;
    int32_t length = number_length(text, &is_float);
    token->kind = TOKEN_NUMBER;
    token->end = token->start + length;
    if (is_letter(text[length]) || text[length] == '.') {
        int32_t end = token->start + (int32_t)(skip_word(text + length + 1) - text);
        return refuse(lexer, token->start,
                      "'%s' is not a number; write numbers like 1000, 0.5 or 1e-3, and products "
                      "with *",
                      source_quote(lexer->source, token->start, end).text);
    }
    if (is_float) {
        const char *problem = read_float(text, length, &token->number);
        return !problem || refuse(lexer, token->start, "this number is too %s for f64", problem);
    }
    uint64_t magnitude = strtoull(text, NULL, 10);
    token->number = integer_number((int64_t)magnitude);
    return magnitude <= (uint64_t)INT64_MAX + 1 || refuse_large_integer(lexer, token->start);
}

static bool read_name(Lexer *lexer, const char *text) {
    Token *token = &lexer->token;
    size_t length = (size_t)(skip_word(text) - text);
    token->kind = TOKEN_NAME;
    token->end = token->start + (int32_t)length;
    token->name = name_intern(&lexer->syntax->names, text, length, lexer->error);
    return token->name != NULL;
}

static bool read_string(Lexer *lexer, const char *text) {
    Token *token = &lexer->token;
    size_t length = string_length(text + 1);
    if (!strchr("\"\r\n", text[1 + length])) {
        return refuse(lexer, token->start + 1 + (int32_t)length,
                      "a string cannot hold a tab or another control character");
    }
    if (text[1 + length] != '"') {
        return refuse(lexer, token->start, "this string has no closing \" on its line");
    }
    token->kind = TOKEN_TEXT;
    token->end = token->start + (int32_t)length + 2;
    token->name = name_intern(&lexer->syntax->names, text + 1, length, lexer->error);
    return token->name != NULL;
}

static bool refuse_character(Lexer *lexer, const char *text) {
    int32_t at = lexer->token.start;
    Hint hint = hint_for_sign(text);
    uint32_t code = 0;
    if (decode_character(text, &code) == 0) {
        return refuse(lexer, at, "unexpected byte 0x%02X, which is not UTF-8%s",
                      (unsigned char)*text, hint.text);
    }
    if (code > ' ' && code <= '~') {
        return refuse(lexer, at, "unexpected character %c%s", *text, hint.text);
    }
    return refuse(lexer, at, "unexpected character U+%04X%s", code,
                  hint.text[0] ? hint.text : "; outside comments and strings, write ASCII");
}

static int double_sign(const char *text) {
    static const struct {
        char text[3];
        int kind;
    } signs[] = {{"**", TOKEN_POWER},         {"//", TOKEN_FLOOR_DIVIDE}, {"<=", TOKEN_LESS_EQUAL},
                 {">=", TOKEN_GREATER_EQUAL}, {"==", TOKEN_EQUAL},        {"!=", TOKEN_NOT_EQUAL},
                 {"<<", TOKEN_SHIFT_LEFT},    {">>", TOKEN_SHIFT_RIGHT},  {"+=", TOKEN_UPDATE},
                 {"-=", TOKEN_UPDATE},        {"*=", TOKEN_UPDATE},       {"/=", TOKEN_UPDATE}};
    for (int i = 0; i < COUNT_OF(signs); i++) {
        if (text[0] == signs[i].text[0] && text[1] == signs[i].text[1]) {
            return signs[i].kind;
        }
    }
    return 0;
}

static bool read_sign(Lexer *lexer, const char *text) {
    Token *token = &lexer->token;
    int kind = double_sign(text);
    token->kind = kind ? kind : *text;
    token->end = token->start + (kind ? 2 : 1);
    if (!kind && !strchr(",+-*/%@<>=:.()[]&|^~", *text)) {
        return refuse_character(lexer, text);
    }
    if (*text == '(' || *text == '[') {
        if (lexer->bracket_count == COUNT_OF(lexer->brackets)) {
            return refuse_depth(lexer, token->start);
        }
        lexer->brackets[lexer->bracket_count++] = token->start;
    }
    return true;
}

static const char *skip_blanks(Lexer *lexer, const char *text) {
    for (;;) {
        if (*text == ' ' || *text == '\t') {
            text++;
        } else if (*text == '#') {
            text += strcspn(text, "\r\n");
        } else if ((*text == '\n' || *text == '\r') && lexer->bracket_count > 0) {
            lexer->token.starts_line = true;
            text++;
        } else {
            return text;
        }
    }
}

bool lexer_advance(Lexer *lexer) {
    Token *token = &lexer->token;
    if ((token->kind == ')' || token->kind == ']') && lexer->bracket_count > 0) {
        lexer->bracket_count--;
    }
    lexer->previous_end = token->end;
    *token = (Token){0};
    const char *text = skip_blanks(lexer, lexer->source->text + lexer->previous_end);
    token->start = (int32_t)(text - lexer->source->text);
    if (*text == '\0' || *text == '\n' || *text == '\r') {
        token->kind = *text ? TOKEN_END_OF_LINE : TOKEN_END_OF_FILE;
        token->end = token->start + (*text != '\0');
        return true;
    }
    if (is_digit(text[0]) || (text[0] == '.' && is_digit(text[1]))) {
        return read_number(lexer, text);
    }
    if (is_letter(*text)) {
        return read_name(lexer, text);
    }
    return *text == '"' ? read_string(lexer, text) : read_sign(lexer, text);
}

bool lexer_start(Lexer *lexer) {
    const SourceText *source = lexer->source;
    int32_t first_nul = (int32_t)strlen(source->text);
    bool has_nul = first_nul < source->length;
    if (strncmp(source->text, "\xff\xfe", 2) == 0 || strncmp(source->text, "\xfe\xff", 2) == 0 ||
        (has_nul && first_nul < 2)) {
        return fail(lexer->error, CAUSE_INPUT,
                    "%s:1:1: this file is UTF-16, or not text at all; save it as UTF-8",
                    source->path);
    }
    if (has_nul) {
        return refuse(lexer, first_nul, "unexpected NUL byte; a workunit is a text file");
    }
    lexer->token.end = source_start(source);
    return lexer_advance(lexer);
}

// No digit passes through an f64.
bool parse_whole_number(const char *text, int64_t *value) {
    const int sign = *text == '-' ? -1 : 1;
    const char *at = text + (*text == '-' || *text == '+');
    bool is_float = false;
    const int32_t length = number_length(at, &is_float);
    if (length == 0 || at[length] != '\0') {
        return false;
    }
    const char *end = at + strcspn(at, "eE");
    const int64_t exponent = *end ? smaller(strtoll(end + 1, NULL, 10), INT32_MAX) : 0;
    int64_t places = (int64_t)strcspn(at, ".eE") + larger(exponent, INT32_MIN); // before the point
    *value = 0;
    for (; at < end || (places > 0 && *value != 0); places--) {
        at += *at == '.';
        const int digit = at < end ? sign * (*at++ - '0') : 0;
        if (places <= 0 ? digit != 0
                        : __builtin_mul_overflow(*value, 10, value) ||
                              __builtin_add_overflow(*value, digit, value)) {
            return false;
        }
    }
    return true;
}
