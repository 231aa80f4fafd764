/* Checksums (XXH3), compression (zstd) and the sealed blocks that begin our files. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

enum {
    FORMAT_VERSION = 1,
    VERSION_WITH_FEATURES = 2, /* of a sealed block */
};

uint64_t checksum_of(struct slice bytes, uint64_t seed);

enum codec_effort {
    CODEC_THOROUGH,
    CODEC_HURRIED,  /* for what writers wait for: a third to a half of the time, and up to twice the space */
    CODEC_SKIMMING, /* it finds only long repeats, in little more time than a copy takes */
};

/* Keeps zstd's working memory between calls. All zeros is ready for use, by one thread at a time. */
struct codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    enum codec_effort effort; /* may be set before any call */
};

void codec_free(struct codec *codec);

/* Writes at most `raw.size` bytes and returns how many: a zstd frame if that saves at least `worth`
 * bytes, which is above zero, and else a copy. So equal sizes mean that the bytes are not compressed. */
size_t codec_pack(struct codec *codec, struct slice raw, size_t worth, uint8_t *target);

/* Points `raw` at `stored` itself or into `scratch`. False unless it comes to exactly `raw_size` bytes. */
MUST_USE bool codec_unpack(struct codec *codec, struct slice stored, size_t raw_size, struct buffer *scratch,
                           struct slice *raw);
/* The same for bytes that were compressed, into room for `raw_size`. */
MUST_USE bool codec_decompress(struct codec *codec, struct slice stored, uint8_t *target, size_t raw_size);

/* A sealed block has a fixed size: eight bytes of magic, the version, fields, zeros, and a checksum in
 * its last eight bytes. Begin in an empty buffer, append the fields, and end.
 *
 * A block that speaks for a whole directory has its features (base/features.h) after the version, if there
 * are any. Without them it is as Venn 0.1.0 wrote it. */
void seal_begin(struct buffer *block, const char *magic, uint64_t features);
void seal_end(struct buffer *block, size_t size);
/* STATUS_DAMAGED or STATUS_TOO_NEW; the caller adds the place to the message. `features` is NULL for a kind
 * of block that never has any. */
MUST_USE enum status seal_open(struct slice block, const char *magic, struct reader *fields,
                               uint64_t *features, struct error *error);

/* STATUS_TOO_NEW or STATUS_DAMAGED unless it is from 1 to `newest`. */
MUST_USE enum status version_check(uint64_t version, unsigned newest, struct error *error);
