// Habits from NumPy, Python and MATLAB, and near misses in spelling.
#include "language/hints.h"

#include "base/numbers.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef struct Habit {
    const char *typed; // alternatives, each followed by a space
    const char *hint;
} Habit;

static const Habit function_habits[] = {
    {"eye ", "write identity(n)"},
    {"rand random ", "write uniform(rows, cols)"},
    {"randn ", "write normal(rows, cols)"},
    {"randi ", "write randint(rows, cols, low, high)"},
    {"dot matmul mtimes ", "write A @ B"},
    {"transpose ", "write A.T"},
    {"tan ", "write sin(x) / cos(x)"},
    {"arctan2 ", "write atan2(y, x)"},
    {"atan arctan ", "write atan2(x, 1)"},
    {"asin arcsin ", "write atan2(x, sqrt((1 - x) * (1 + x)))"},
    {"acos arccos ", "write atan2(sqrt((1 - x) * (1 + x)), x)"},
    {"ln ", "log(x) is the natural logarithm"},
    {"log2 log10 ", "write log(x) / log(2), or log(x) / log(10)"},
    {"log1p expm1 ", "write log(1 + x) or exp(x) - 1, which lose digits near 0"},
    {"sinh ", "write tanh(x) * (exp(x) + exp(-x)) / 2"},
    {"cosh ", "write (exp(x) + exp(-x)) / 2"},
    {"inv ", "write solve(A, identity(rows(A), A.dtype)), or better solve(A, B)"},
    {"eig eigvals ", "for a symmetric matrix write 'w, V = eigh(A)', or eigvalsh(A)"},
    {"chol ", "cholesky(A) gives the lower triangle"},
    {"expm logm sqrtm pinv det svd lstsq ",
     "build it from solve, cholesky, qr or eigh, which are all that there is"},
    {"sd ", "std(A) divides by n; for n - 1 write std(A) * sqrt(n / (n - 1))"},
    {"percentile ", "write quantile(A, p / 100)"},
    {"round ", "write rint(A), which takes a half to the even side"},
    {"trunc fix ", "write where(A < 0, ceil(A), floor(A))"},
    {"clamp ", "write clip(A, low, high)"},
    {"concatenate concat cat horzcat vertcat cbind rbind append ",
     "write hstack(A, B) side by side, or vstack(A, B) one above the other"},
    {"shuffle ", "for the rows in a random order write A[permutation(rows(A)).T, :]"},
    {"randperm ", "permutation(n) counts from 0"},
    {"popcount ", "write bit_count(A)"},
    {"isnan ", "write A != A"},
    {"outer ", "write a column times a row, as in u.T * v for the rows u and v"},
    {"circshift ", "write roll(A, shift, axis=0)"},
    {"ravel flatten ", "write reshape(A, 1, rows(A) * cols(A))"},
    {"pow ", "write power(A, B), or A ** k for a constant integer k"},
    {"square ", "write A ** 2"},
    {"mod ", "write A % B for integers, or A - B * floor(A / B) for floats"},
    {"size shape len length numel ", "write rows(A) or cols(A)"},
    {"arange range linspace ", "col_index(1, n) is the row 0, 1, ..., n-1"},
    {"array matrix ", "write the entries alone, as in [[1, 2], [3, 4]]"},
    {"full ", "write value * ones(rows, cols)"},
    {"flip ", "write flipud(A) or fliplr(A)"},
    {"float double single int float32 float64 int32 int64 ",
     "the casts are f32(A), f64(A), i32(A) and i64(A)"},
    {"loadtxt genfromtxt read_csv csvread readmatrix mmread ", "write load(\"file\")"},
    {"print disp save ", "write 'output name = value' to keep a value"},
    {NULL, NULL},
};

static const Habit value_habits[] = {
    {"float double single int float32 float64 int32 int64 ", "the types are f32, f64, i32 and i64"},
    {"pi ", "write 3.141592653589793, or use sinpi and cospi"},
    {"True False true false ", "write 1 or 0"},
    {"inf Inf nan NaN ", "write f64(1) / 0 for infinity, or f64(0) / 0 for NaN"},
    {"and ", "multiply comparisons, as in (a < b) * (b < c)"},
    {"or ", "write maximum(a < b, b < c)"},
    {"not ", "write x == 0"},
    {"if else ", "write where(condition, A, B)"},
    {NULL, NULL},
};

static const Habit statement_habits[] = {
    {"for while loop do ", "a loop is 'repeat COUNT as i', its body, and 'end'"},
    {"if elif elseif else ", "there are no branches: write where(condition, A, B)"},
    {"function ", "a function is 'def name(a, b)', its body, 'return value' and 'end'"},
    {"import ", "the library needs no import"},
    {"print disp save ", "write 'output name = value' to keep a value"},
    {"let var const ", "write 'name = value'"},
    {"endfor endrepeat done ", "a loop closes with 'end'"},
    {NULL, NULL},
};

// Matched as prefixes, so longer signs come first.
static const Habit sign_habits[] = {
    {".^ ", "write ** for a power"},
    {".* ./ ", "* and / work element by element, and @ is the matrix product"},
    {"' ", "strings take double quotes, and the transpose is A.T"},
    {"; ", "put each statement on its own line, and write a matrix as [[1, 2], [3, 4]]"},
    {"& ", "multiply comparisons, as in (a < b) * (b < c)"},
    {"| ", "write maximum(a < b, b < c) for 'or', and abs(x) for a magnitude"},
    {"~= ", "write !="},
    {"! ~ ", "write x == 0 for 'not'"},
    {"\\ ... ", "a line goes on while a bracket is open"},
    {"{ } ", "a loop's body ends with 'end', and a matrix is written [[1, 2], [3, 4]]"},
    {"? ", "write where(condition, A, B)"},
    {"% // /* ", "a comment starts with #"},
    {"\u201c \u201d \u201e \u2018 \u2019 \u00ab \u00bb \x93 \x94 ",
     "replace this curly quote with a plain \""},
    {"\u00a0 \u202f \u2009 \u2002 \u2003 \u3000 \xa0 ",
     "replace this no-break or wide space with a plain one"},
    {"\u200b \u200e \u200f \u2060 \ufeff \u00ad ", "delete this invisible character"},
    {"\u2212 \u2013 \u2014 \u2011 \x96 ", "replace this dash with a plain -"},
    {"\u00d7 \u00b7 \u2217 ", "write * or @"},
    {"\u2264 \u2265 \u2260 ", "write <=, >= or !="},
    {NULL, NULL},
};

static Hint find_habit(const Habit *habits, const char *text, bool whole) {
    Hint hint = {""};
    for (; habits->typed; habits++) {
        for (const char *typed = habits->typed; *typed; typed += strcspn(typed, " ") + 1) {
            size_t length = strcspn(typed, " ");
            if (strncmp(text, typed, length) == 0 && (!whole || text[length] == '\0')) {
                snprintf(hint.text, sizeof hint.text, "; %s", habits->hint);
                return hint;
            }
        }
    }
    return hint;
}

Hint hint_for_sign(const char *text) {
    return find_habit(sign_habits, text, false);
}

// Whether `edits` insertions, deletions, changes or swaps of neighbours make the words alike,
// whatever their case.
static bool within_edits(const char *a, const char *b, int edits) {
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
        a++;
        b++;
    }
    if (!*a || !*b) {
        return strnlen(*a ? a : b, (size_t)edits + 1) <= (size_t)edits;
    }
    return edits > 0 && (within_edits(a + 1, b + 1, edits - 1) ||
                         within_edits(a + 1, b, edits - 1) || within_edits(a, b + 1, edits - 1) ||
                         (a[0] == b[1] && a[1] == b[0] && within_edits(a + 2, b + 2, edits - 1)));
}

static bool plays_role(const Name *name, Role role) {
    switch (role) {
    case ROLE_FUNCTION: return name->function != FORM_NONE || name->def != NONE;
    case ROLE_STATEMENT: return name->statement != CLAUSE_ASSIGNMENT;
    case ROLE_VALUE: break;
    }
    return name->defined_by != NONE;
}

static Hint find_near_miss(const Syntax *syntax, const char *word, Role role) {
    Hint hint = {""};
    int most_edits = (int)smaller((int64_t)strlen(word) / 3, 2);
    for (int edits = 0; edits <= most_edits; edits++) {
        for (size_t slot = 0; slot < syntax->names.slot_count; slot++) {
            const Name *name = syntax->names.slots[slot];
            if (name && plays_role(name, role) && within_edits(word, name->text, edits)) {
                snprintf(hint.text, sizeof hint.text, "; did you mean '%s'?", name->text);
                return hint;
            }
        }
    }
    return hint;
}

Hint hint_for_word(const Syntax *syntax, const char *word, Role role) {
    static const Habit *const habits[] = {[ROLE_VALUE] = value_habits,
                                          [ROLE_FUNCTION] = function_habits,
                                          [ROLE_STATEMENT] = statement_habits};
    Hint hint = find_habit(habits[role], word, true);
    return hint.text[0] ? hint : find_near_miss(syntax, word, role);
}
