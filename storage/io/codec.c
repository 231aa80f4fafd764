#include "storage/io/codec.h"

#include "base/features.h"
#include "base/require.h"
#include "base/xxhash.h"

#include <inttypes.h>
#include <zstd.h>

enum {
    SMALLEST_TO_COMPRESS = 256,
    MAGIC_SIZE = 8,
};

static const int levels[] = {[CODEC_THOROUGH] = 1, [CODEC_HURRIED] = -3, [CODEC_SKIMMING] = -100};

uint64_t checksum_of(struct slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

void codec_free(struct codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    *codec = (struct codec){0};
}

size_t codec_pack(struct codec *codec, struct slice raw, size_t worth, uint8_t *target)
{
    if (raw.size >= SMALLEST_TO_COMPRESS && raw.size > worth) {
        if (!codec->compressor)
            codec->compressor = ZSTD_createCCtx();
        REQUIRE(codec->compressor);
        size_t size = ZSTD_compressCCtx(codec->compressor, target, raw.size - worth, raw.data, raw.size,
                                        levels[codec->effort]);
        if (!ZSTD_isError(size))
            return size;
    }
    slice_copy(target, raw);
    return raw.size;
}

static bool declares(struct slice stored, size_t raw_size)
{
    return ZSTD_getFrameContentSize(stored.data, stored.size) == raw_size;
}

bool codec_decompress(struct codec *codec, struct slice stored, uint8_t *target, size_t raw_size)
{
    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    REQUIRE(codec->decompressor);
    return declares(stored, raw_size) &&
           ZSTD_decompressDCtx(codec->decompressor, target, raw_size, stored.data, stored.size) == raw_size;
}

bool codec_unpack(struct codec *codec, struct slice stored, size_t raw_size, struct buffer *scratch,
                  struct slice *raw)
{
    if (stored.size == raw_size) {
        *raw = stored;
        return true;
    }
    /* Before any memory is taken for it. */
    if (!declares(stored, raw_size))
        return false;
    scratch->size = 0;
    uint8_t *target = buffer_extend(scratch, raw_size);
    *raw = buffer_slice(scratch);
    return codec_decompress(codec, stored, target, raw_size);
}

void seal_begin(struct buffer *block, const char *magic, uint64_t features)
{
    buffer_append(block, slice_of(magic, MAGIC_SIZE));
    append_u64(block, features ? VERSION_WITH_FEATURES : FORMAT_VERSION);
    if (features)
        append_u64(block, features);
}

void seal_end(struct buffer *block, size_t size)
{
    REQUIRE(block->size + sizeof(uint64_t) <= size);
    size_t padding = size - sizeof(uint64_t) - block->size;
    memset(buffer_extend(block, padding), 0, padding);
    append_u64(block, checksum_of(buffer_slice(block), 0));
}

enum status version_check(uint64_t version, unsigned newest, struct error *error)
{
    if (version == 0)
        return error_set(error, STATUS_DAMAGED, "there is no format version 0");
    if (version <= newest)
        return STATUS_OK;
    return error_set(error, STATUS_TOO_NEW,
                     "format version %" PRIu64 " is from a newer Venn; this one reads up to version %u",
                     version, newest);
}

enum status seal_open(struct slice block, const char *magic, struct reader *fields, uint64_t *features,
                      struct error *error)
{
    struct slice covered = slice_of(block.data, block.size - sizeof(uint64_t));
    *fields = reader_of(covered);
    if (!slice_equal(read_bytes(fields, MAGIC_SIZE), slice_of(magic, MAGIC_SIZE)))
        return error_set(error, STATUS_DAMAGED, "the header is missing");
    if (load_u64(covered.data + covered.size) != checksum_of(covered, 0))
        return error_set(error, STATUS_DAMAGED, "the header fails its checksum");
    uint64_t version = read_u64(fields);
    enum status status = version_check(version, features ? VERSION_WITH_FEATURES : FORMAT_VERSION, error);
    if (status != STATUS_OK || !features)
        return status;
    *features = version == VERSION_WITH_FEATURES ? read_u64(fields) : 0;
    return features_check(*features, error);
}
