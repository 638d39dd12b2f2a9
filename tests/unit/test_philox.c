// Philox4x32-10 against the known answers published with Random123.
#define ELEMENT_I64
#include "cpu/dialect.h"

#include "common/random.h"
#include "cpu_rig.h"

static const struct {
    u32 counter[4], key[2], answer[4];
} published[] = {
    {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
    {{0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff},
     {0xffffffff, 0xffffffff},
     {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
    {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
     {0xa4093822, 0x299f31d0},
     {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
};

static u64 joined(const u32 *halves) {
    return (u64)halves[1] << 32 | halves[0];
}

TEST(blocks_match_the_published_answers) {
    for (int i = 0; i < COUNT_OF(published); i++) {
        const u32 *counter = published[i].counter;
        u32 words[4];
        random_block(joined(published[i].key), joined(counter + 1), counter[3], counter[0], words);
        assert_memory_equal(words, published[i].answer, sizeof words);
    }
}

// Over a range of 2^32, an integer is the high half of its 64-bit word.
TEST(every_variant_draws_the_words_of_its_counter) {
    enum { COUNT = 2999 };
    static i64 drawn[COUNT];
    const u32 *counter = published[2].counter;
    Rig rig = rig_open(2);
    rig.moving[0] = (i64)joined(counter + 1);
    rig.moving[1] = counter[3];
    Op op = {.kind = OP_RANDOM,
             .type = TYPE_I64,
             .rows = 1,
             .cols = COUNT,
             .out = dense_view(rig_buffer(&rig, NULL, sizeof drawn), TYPE_I64, COUNT),
             .random = {DRAW_INTEGER, joined(published[2].key), -7, UINT64_C(1) << 32}};
    for (int variant = 0; variant < rig.device->variant_count[TYPE_I64]; variant++) {
        rig_run(&rig, &op, variant);
        rig_read(&rig, op.out.buffer, drawn, sizeof drawn);
        for (u32 i = 0; i < COUNT; i++) {
            u32 words[4];
            random_block(op.random.seed, joined(counter + 1), counter[3], i / 2, words);
            assert_int_equal(drawn[i] + 7, words[2 * (i % 2) + 1]);
        }
    }
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_match_the_published_answers),
        cmocka_unit_test(every_variant_draws_the_words_of_its_counter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
