/* The bytes of docs/format/files.md. A change here breaks stores that exist. */
#include "storage/common/names.h"
#include "storage/log/tail_file.h"
#include "tests/storage/rig.h"

#define ID_HEX "a0a1a2a3a4a5a6a7a8a9aaabacadaeaf"

static const struct identity identity = {
    .id = {{0xa0, 0xa1, 0xa2, 0xa3, 0xa4, 0xa5, 0xa6, 0xa7, 0xa8, 0xa9, 0xaa, 0xab, 0xac, 0xad, 0xae, 0xaf}},
    .file_set = 2,
    .timeline = 3,
};

/* Spaces in `expected` are for the eye. */
static void expect_hex(const uint8_t *bytes, const char *expected)
{
    struct buffer actual = {0};
    for (const char *at = expected; *at; at += *at == ' ' ? 1 : 2) {
        if (*at == ' ')
            buffer_printf(&actual, " ");
        else
            buffer_printf(&actual, "%02x", *bytes++);
    }
    assert_string_equal(actual.data, expected);
    buffer_free(&actual);
}

static void file_names(void **state)
{
    (void)state;
    assert_string_equal(name_of_segment(2, 37).text, "log-2-0000000037.wal");
    assert_string_equal(name_of_snapshots(2).text, "snapshots-2.mdb");
    assert_int_equal(name_parse_segment("log-2-0000000037.wal", 2), 37);
    assert_int_equal(name_parse_segment("log-2-0000000037.wal", 1), 0);
    assert_int_equal(name_parse_segment("log-2-0000000037.wal.bak", 2), 0);
}

static void control_file(void **state)
{
    (void)state;
    struct disk disk = disk_of_system();
    struct folder folder = {&disk, test_directory()};
    struct control control = {4, identity, 5, 6, 0, 7, 2, "hi", 1, "n", 0};
    struct control_writer writer;
    struct error error;
    assert_int_equal(control_create(&folder, &control, &error), STATUS_OK);
    assert_int_equal(control_writer_open(&writer, &folder, &control, &error), STATUS_OK);
    assert_int_equal(control_advance(&writer, 8, 9, &error), STATUS_OK);
    control_writer_close(&writer);
    struct slice file = test_read(test_format("%s/control", folder.path));
    assert_int_equal(file.size, 12288);
    expect_hex(file.data,
               "56454e4e4354524c 0100000000000000 " ID_HEX " 0200000000000000 0300000000000000 "
               "0400000000000000 0500000000000000 0600000000000000 0700000000000000 026869 016e 00");
    expect_hex(file.data + 4088, "d0e5df7d13f91b75");
    expect_hex(file.data + 4096 + 48, "0500000000000000 0900000000000000 0800000000000000");
    expect_hex(file.data + 8192, "56454e4e48494e54 0100000000000000 " ID_HEX " 0200000000000000 "
                                 "0600000000000000 0000000000000000 7b7976376c3be344");

    control.rewinds = 10;
    assert_int_equal(control_replace(&folder, &control, &error), STATUS_OK);
    assert_int_equal(control_writer_open(&writer, &folder, &control, &error), STATUS_OK);
    control_writer_close(&writer);
    file = test_read(test_format("%s/control", folder.path));
    expect_hex(file.data + 4096 + 80, "026869 016e 0a00000000000000");
    expect_hex(file.data + 8192 + 40, "0600000000000000 0a00000000000000");

    assert_int_equal(control_writer_open(&writer, &folder, &control, &error), STATUS_OK);
    assert_int_equal(control_add_features(&writer, 1, &error), STATUS_OK);
    control_writer_close(&writer);
    file = test_read(test_format("%s/control", folder.path));
    for (size_t slot = 0; slot <= 4096; slot += 4096) {
        expect_hex(file.data + slot, "56454e4e4354524c 0200000000000000 0100000000000000 " ID_HEX);
        expect_hex(file.data + slot + 88, "026869 016e 0a00000000000000");
    }
}

static void segment_header(void **state)
{
    (void)state;
    struct buffer block = {0};
    segment_encode_header(&(struct segment_header){identity, 4, 5, 6, 7, 8, 0, 0}, &block);
    assert_int_equal(block.size, 4096);
    expect_hex(block.data, "56454e4e574c4f47 0100000000000000 " ID_HEX " 0200000000000000 0300000000000000 "
                           "0400000000000000 0500000000000000 0600000000000000 0700000000000000 "
                           "0800000000000000 00");
    expect_hex(block.data + 120, "5fb632c85dc5e786");
    block.size = 0;
    segment_encode_header(&(struct segment_header){identity, .erased_end = 9, .rewinds = 10}, &block);
    expect_hex(block.data + 88, "0900000000000000 0a00000000000000 00");
    buffer_free(&block);
}

static void tail_file(void **state)
{
    (void)state;
    struct folder folder = folder_at(NULL, test_directory());
    struct tail_writer writer = {.header = {identity, 4, 0x1122334455667788, 4, 7, 8, 0, 1, "n"}};
    struct batch batch = {0, 2, 4, 5, 6, 3, slice_of("\2hi", 4), {9, 9}};
    struct error error;
    assert_int_equal(tail_writer_open(&writer, &folder, NAME_TAIL, &error), STATUS_OK);
    assert_int_equal(tail_writer_add(&writer, &batch, &error), STATUS_OK);
    assert_int_equal(tail_writer_finish(&writer, &error), STATUS_OK);
    tail_writer_close(&writer);
    struct slice file = test_read(test_format("%s/tail", folder.path));
    assert_int_equal(file.size, 4096 + 52);
    expect_hex(file.data, "56454e4e5441494c 0100000000000000 " ID_HEX " 0200000000000000 0300000000000000 "
                          "0400000000000000 8877665544332211 0400000000000000 0700000000000000 "
                          "0800000000000000 0600000000000000 016e 00");
    expect_hex(file.data + 4096, "d26d65bea44a2183 89776655 0000 0200");
}

static void batch_envelope(void **state)
{
    (void)state;
    const uint64_t salt = 0x1122334455667788;
    uint8_t envelope[BATCH_HEADER_SIZE + 4] = {[BATCH_HEADER_SIZE] = 2, 'h', 'i', 0};
    struct batch batch = {0, 2, 4, 5, 6, 3, slice_of(envelope + BATCH_HEADER_SIZE, 4), {1, 4096}};
    batch_seal(&batch, salt, envelope);
    expect_hex(envelope, "d26d65bea44a2183 89776655 0000 0200 04000000 04000000 0500000000000000 "
                         "0600000000000000 0300000000000000 02686900");
    struct slice bytes = slice_of(envelope, sizeof envelope);
    assert_false(batch_parse(bytes, salt, (struct log_place){1, 4097}, &batch));
    assert_true(batch_parse(bytes, salt, (struct log_place){1, 4096}, &batch));
    for (size_t bit = 0; bit < sizeof envelope * CHAR_BIT; bit++) {
        envelope[bit / CHAR_BIT] ^= (uint8_t)(1u << bit % CHAR_BIT);
        assert_false(batch_parse(bytes, salt, (struct log_place){1, 4096}, &batch));
        envelope[bit / CHAR_BIT] ^= (uint8_t)(1u << bit % CHAR_BIT);
    }
}

static void blob_and_manifest(void **state)
{
    (void)state;
    struct chunk_use chunks[] = {{10, 0xff}, {138, 1}};
    struct snapshot snapshot = {4, 3, 5, 6, {7, 4096}, SLICE("hi"), chunks, 2, 9};
    struct buffer raw = {0}, packed = {0};
    struct codec codec = {0};
    manifest_encode(&snapshot, &identity, &raw);
    struct blob blob = blob_pack(&codec, (struct blob_key){BLOB_MANIFEST, 4}, buffer_slice(&raw), &packed);
    assert_int_equal(blob.whole.size, 32 + 102);
    expect_hex(packed.data, "df757ae72d60919b 01000000 01000000 0400000000000000 66000000 66000000 " ID_HEX
                            " 0300000000000000 0400000000000000 0500000000000000 0600000000000000 "
                            "0700000000000000 0010000000000000 0900000000000000 0200000000000000 026869 "
                            "0a ff00000000000000 8001 0100000000000000");
    uint8_t key[PIECE_KEY_SIZE];
    piece_key_encode((struct blob_key){BLOB_CHUNK, 0x0102}, 3, key);
    expect_hex(key, "02 0000000000000102 00000003");
    buffer_free(&raw);
    buffer_free(&packed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_names),        cmocka_unit_test(control_file),
        cmocka_unit_test(segment_header),    cmocka_unit_test(batch_envelope),
        cmocka_unit_test(blob_and_manifest), cmocka_unit_test(tail_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
