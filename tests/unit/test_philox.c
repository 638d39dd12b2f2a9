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

enum { MOST_DRAWN = 5 * 2999, LOW = -7 };

// Lane l draws from the stream of the published counter, plus l.
static const Op *drawing(Sketch *sketch, int32_t out, int64_t count, u64 range) {
    const u32 *counter = published[2].counter;
    sketch_start(sketch, 1, count, no_tiles());
    const int number = sketch_constant(sketch, TYPE_I64, joined(counter + 1));
    const int lane = sketch_leaf(sketch, (Instruction){.action = ACTION_LANE, .type = TYPE_I32});
    const int stream = sketch_apply(sketch, OPCODE_ADD, TYPE_I32, lane,
                                    sketch_constant(sketch, TYPE_I32, counter[3]));
    const Instruction draw = {ACTION_DRAW, TYPE_I64,
                              .draw = {joined(published[2].key), LOW, range, DRAW_INTEGER}};
    const int value = sketch_add(sketch, draw, number, stream, NO_OPERAND);
    sketch_store(sketch, sketch_array(sketch, out, TYPE_I64, 1, count, true), value);
    return sketch_finish(sketch);
}

static void check_draw(Rig *rig, int64_t lanes, int64_t count, u64 range) {
    static i64 drawn[MOST_DRAWN];
    const u32 *counter = published[2].counter;
    const int64_t bytes = lanes * count * 8;
    Sketch sketch;
    rig->lanes = lanes;
    for (int variant = 0; variant < rig->device->variant_count[TYPE_I64]; variant++) {
        const int32_t out = rig_buffer(rig, NULL, bytes);
        rig_run(rig, drawing(&sketch, out, count, range), variant);
        rig_read(rig, out, drawn, bytes);
        for (int64_t i = 0; i < lanes * count; i++) {
            u32 words[4];
            random_block(joined(published[2].key), joined(counter + 1),
                         counter[3] + (u32)(i / count), (u32)(i % count / 2), words);
            assert_int_equal(drawn[i], integer_of(words + 2 * (i % count % 2), LOW, range));
        }
    }
    rig_clear(rig);
}

// A long draw has vectors along its elements, and a short one along the lanes.
TEST(every_variant_draws_the_words_of_its_counter) {
    const u64 ranges[] = {1000, INT32_MAX, UINT64_C(1) << 32};
    Rig rig = rig_open(2);
    for (int i = 0; i < COUNT_OF(ranges); i++) {
        check_draw(&rig, 5, 2999, ranges[i]);
        check_draw(&rig, 1001, 3, ranges[i]);
    }
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_match_the_published_answers),
        cmocka_unit_test(every_variant_draws_the_words_of_its_counter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
