// The .npz container: what is written comes back, and what is damaged does not.
#include "base/file.h"
#include "formats/output_file.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Error error;

static bool write_archive(const char *path, const Archive *archive) {
    OutputFile file = {0};
    bool written = output_find(&file, path, OVERWRITE_FORCED, &error) &&
                   output_write_archive(&file, archive, &error);
    output_release(&file);
    return written;
}

static bool read_archive(const char *path, Archive *archive) {
    *archive = (Archive){0};
    ArchiveReader *reader = archive_open_unknown(path, false, &error);
    bool read = reader && archive_load(reader, archive, &error);
    archive_close(reader);
    return read;
}

static Archive sample(void) {
    Archive archive = {.manifest = json_pack("{sfsfsf}", "c", 0.1, "b", -0.0, "a", 5e-324)};
    const float grid[] = {1, 2, 3, 4, 5, -0.0F};
    memcpy(archive_add(&archive, "grid", TYPE_F32, 2, (int64_t[]){2, 3}, &error)->data, grid,
           sizeof grid);
    *(int64_t *)archive_add(&archive, "scalar", TYPE_I64, 0, NULL, &error)->data = INT64_MIN;
    assert_non_null(archive_add(&archive, "none", TYPE_I32, 2, (int64_t[]){0, 4}, &error));
    return archive;
}

static void expect_equal(const Archive *a, const Archive *b) {
    assert_true(json_equal(a->manifest, b->manifest));
    assert_int_equal(a->count, b->count);
    for (size_t i = 0; i < a->count; i++) {
        const Array *array = &a->arrays[i], *other = archive_find(b, array->name);
        assert_non_null(other);
        assert_int_equal(array->type, other->type);
        assert_int_equal(array->rank, other->rank);
        assert_memory_equal(array->shape, other->shape, sizeof array->shape);
        assert_memory_equal(array->data, other->data, array_bytes(array));
    }
}

static void expect_round_trip(Archive *written) {
    Archive read;
    assert_true(write_archive("a.npz", written));
    assert_true(read_archive("a.npz", &read));
    expect_equal(written, &read);
    archive_free(&read);
    archive_free(written);
}

TEST(the_limit_is_inclusive) {
    Archive archive = sample();
    expect_round_trip(&archive);
    ArchiveReader *reader = archive_open("a.npz", file_size("a.npz"), &error);
    assert_non_null(reader);
    archive_close(reader);
    assert_null(archive_open("a.npz", file_size("a.npz") - 1, &error));
    assert_int_equal(error.cause, CAUSE_INPUT);
}

TEST(more_members_than_a_zip_can_count) {
    Archive archive = {.manifest = json_object()};
    for (int32_t i = 0; i < 66000; i++) {
        char name[16];
        snprintf(name, sizeof name, "x%d", i);
        *(int32_t *)archive_add(&archive, name, TYPE_I32, 0, NULL, &error)->data = i;
    }
    expect_round_trip(&archive);
}

TEST(a_name_is_taken_once) {
    Archive archive = sample();
    assert_null(archive_add(&archive, "grid", TYPE_I32, 0, NULL, &error));
    archive_free(&archive);
}

static bool read_bytes(const char *bytes, size_t size, Archive *archive) {
    FILE *file = fopen("damaged.npz", "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    bool done = read_archive("damaged.npz", archive);
    if (!done && error.cause != CAUSE_INPUT) {
        fail_msg("blamed on this machine: %s\n", error.message);
    }
    return done;
}

// Flips in dates and the like change nothing. A flip in a name or count gives other members, which
// is for the caller to notice.
TEST(no_flipped_bit_or_cut_changes_a_value) {
    Archive whole = sample(), read;
    size_t size = 0;
    assert_true(write_archive("a.npz", &whole));
    char *bytes = file_read("a.npz", 1 << 20, &size, &error);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= (char)(1 << bit % 8);
        if (read_bytes(bytes, size, &read) && archive_find(&read, "grid") &&
            archive_find(&read, "scalar") && archive_find(&read, "none")) {
            expect_equal(&whole, &read);
        }
        archive_free(&read);
        bytes[bit / 8] ^= (char)(1 << bit % 8);
    }
    for (size_t length = 0; length < size; length++) {
        assert_false(read_bytes(bytes, length, &read));
    }
    free(bytes);
    archive_free(&whole);
}

TEST(faults_of_the_machine_are_told_apart) {
    Archive archive = sample();
    assert_false(write_archive("absent/a.npz", &archive));
    assert_int_equal(error.cause, CAUSE_SYSTEM);
    archive_free(&archive);
    assert_false(read_archive("absent.npz", &archive));
    assert_int_equal(error.cause, CAUSE_SYSTEM);
    assert_false(read_archive(".", &archive));
    assert_int_equal(error.cause, CAUSE_SYSTEM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_limit_is_inclusive),
        cmocka_unit_test(more_members_than_a_zip_can_count),
        cmocka_unit_test(a_name_is_taken_once),
        cmocka_unit_test(no_flipped_bit_or_cut_changes_a_value),
        cmocka_unit_test(faults_of_the_machine_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
