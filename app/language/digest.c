// The digest: SHA-256 of a canonical text of the statements as written, which docs/language.md
// defines. Results and checkpoints carry it, so not a byte of that text may ever change.
#include "base/memory.h"
#include "base/numbers.h"
#include "language/contents.h"

#include <inttypes.h>
#include <math.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are hashed as they lie");

typedef struct sha256_ctx Hash;

static void put(Hash *hash, const char *text) {
    sha256_update(hash, strlen(text), (const uint8_t *)text);
}

// Every word but a line's first follows a space.
static void put_word(Hash *hash, const char *word) {
    put(hash, " ");
    put(hash, word);
}

static void put_integer(Hash *hash, int64_t integer) {
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, integer);
    put_word(hash, text);
}

static void finish(Hash *hash, Digest *digest) {
    uint8_t bytes[SHA256_DIGEST_SIZE];
    sha256_digest(hash, sizeof bytes, bytes);
    base16_encode_update(digest->text, sizeof bytes, bytes);
    digest->text[DIGEST_DIGITS] = '\0';
}

static void digest_values(Matrix *matrix, Digest *digest) {
    enum { PIECE = 1 << 15 }; // elements that stay in the cache between the two passes
    char heading[64];
    snprintf(heading, sizeof heading, "%s %" PRId64 " %" PRId64 "\n", type_name(matrix->type),
             matrix->rows, matrix->cols);
    Hash hash;
    sha256_init(&hash);
    put(&hash, heading);
    int64_t size = type_size(matrix->type);
    uint8_t *data = matrix->data;
    for (int64_t left = matrix->rows * matrix->cols; left > 0;) {
        int64_t count = left < PIECE ? left : PIECE;
        canonicalize_nans(matrix->type, data, count);
        sha256_update(&hash, (size_t)(count * size), data);
        data += count * size;
        left -= count;
    }
    finish(&hash, digest);
}

static void digest_entries(const Sparse *sparse, Digest *digest) {
    char heading[96];
    snprintf(heading, sizeof heading, "sparse %s %" PRId64 " %" PRId64 "\n",
             type_name(sparse->type), sparse->rows, sparse->cols);
    Hash hash;
    sha256_init(&hash);
    put(&hash, heading);
    for (size_t i = 0; i < sparse->count; i++) {
        SparseEntry entry = sparse->entries[i];
        canonicalize_nans(type_is_float(sparse->type) ? TYPE_F64 : TYPE_I64, &entry.value, 1);
        sha256_update(&hash, sizeof entry, (const uint8_t *)&entry);
    }
    finish(&hash, digest);
}

static void widen_range(Extremes *range, bool *is_set, Type type, const void *data, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const Number number = number_at(type, data, i);
        const bool is_float = type_is_float(type);
        if (is_float && !isfinite(number.real)) {
            continue;
        }
        if (!*is_set ||
            (is_float ? number.real < range->low.real : number.integer < range->low.integer)) {
            range->low = number;
        }
        if (!*is_set ||
            (is_float ? number.real > range->high.real : number.integer > range->high.integer)) {
            range->high = number;
        }
        *is_set = true;
    }
}

bool digest_series(const Series *series, int64_t first, int64_t count, Digest *digest,
                   Extremes *range, Error *error) {
    const Entries *entries = &series->entries;
    const int64_t at_once = smaller(count, entries_at_once(entries));
    const int64_t size = type_size(entries->type);
    Hash hash;
    sha256_init(&hash);
    put(&hash, type_name(entries->type));
    for (int axis = 0; axis < entries->header.rank; axis++) {
        put_integer(&hash, axis == 0 ? count : entries->header.shape[axis]);
    }
    put(&hash, "\n");
    void *piece = allocate_bulk((size_t)(at_once * entries->entry_items * size), error);
    bool done = piece != NULL;
    bool has_range = false;
    for (int64_t at = 0; done && at < count; at += at_once) {
        const int64_t items = smaller(at_once, count - at) * entries->entry_items;
        done = entries_read(entries, first - series->first + at, smaller(at_once, count - at),
                            piece, error);
        if (done) {
            canonicalize_nans(entries->type, piece, items);
            sha256_update(&hash, (size_t)(items * size), piece);
            widen_range(range, &has_range, entries->type, piece, range ? items : 0);
        }
    }
    free_bulk(piece);
    finish(&hash, digest);
    return done;
}

static void put_number(Hash *hash, const Node *node) {
    if (node->shape.type != TYPE_F64) {
        put_integer(hash, node_integer(node));
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "0x%016" PRIx64, node->bits);
    put_word(hash, text);
}

static void put_node(Hash *hash, const Workunit *workunit, const Node *node) {
    if (node->form == FORM_NUMBER) {
        put_number(hash, node);
        return;
    }
    if (node->form == FORM_NAME || node->form == FORM_TYPE || node->form == FORM_OMITTED) {
        put_word(hash,
                 node->form == FORM_OMITTED ? form_rules[FORM_OMITTED].word : node->name->text);
        return;
    }
    put_word(hash, "(");
    put(hash, form_rules[node->form].word);
    const Node *operand = node->operands;
    if (node->form == FORM_CALL) {
        put_word(hash, node->name->text);
    } else if (form_loads(node->form)) {
        put_word(hash, workunit->knowns[node->matrix].digest->text);
        operand = load_type(node);
    }
    // How a table was read is left out, like its name: the matrix says it all.
    for (; operand && operand->form != FORM_KEYWORD; operand = operand->next) {
        put_node(hash, workunit, operand);
    }
    put(hash, ")");
}

static void put_clause(Hash *hash, const Workunit *workunit, const Clause *clause) {
    put(hash, clause_words[clause->kind]);
    if (clause->summary) {
        put_word(hash, summary_words[clause->summary]);
    }
    if (clause->summary == SUMMARY_TOP) {
        put_number(hash, clause->portion);
    }
    if (clause->name) {
        put_word(hash, clause->name->text);
    }
    if (clause->kind == CLAUSE_TRIALS && clause->portion) {
        put_word(hash, "by");
        put_number(hash, clause->portion);
    }
    for (const Node *target = clause->targets; target; target = target->next) {
        put_node(hash, workunit, target);
    }
    if (clause->kind == CLAUSE_LOCKSTEP) {
        put_word(hash, "1");
    } else if (clause->kind == CLAUSE_PARAM) {
        if (node_is_constant(clause->value)) {
            put_number(hash, clause->value);
        }
    } else if (clause->kind != CLAUSE_TRIALS) {
        for (const Node *value = clause->value; value; value = value->next) {
            put_node(hash, workunit, value);
        }
    }
    put(hash, "\n");
}

void digest_workunit(Workunit *workunit) {
    for (size_t i = 0; i < workunit->known_count; i++) {
        Known *known = &workunit->knowns[i];
        if (known->sparse) {
            digest_entries(known->sparse, known->digest);
        } else if (known->digest && !known->series) {
            digest_values(&known->matrix, known->digest);
        }
    }
    Hash hash;
    sha256_init(&hash);
    for (size_t i = 0; i < workunit->syntax.written_count; i++) {
        put_clause(&hash, workunit, &workunit->syntax.written[i]);
    }
    finish(&hash, &workunit->digest);
}
