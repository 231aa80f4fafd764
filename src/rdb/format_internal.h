/* The numbers of the RDB format, which Redis defines and Valkey has forked. */
#pragma once

#include "base/slice.h"

#define RDB_REDIS_MAGIC "REDIS"
#define RDB_VALKEY_MAGIC "VALKEY"

enum {
    RDB_HEADER_SIZE = 9, /* the magic, then the version in decimal digits */
    RDB_VERSION_CHECKSUMS = 5,
    RDB_VERSION_PORTABLE = 9,
    RDB_VERSION_FIELD_DEADLINES = 12,
    RDB_VERSION_NEWEST = 15, /* its types are read as far as 14 has them */
    RDB_VERSION_ALL_TYPES_KNOWN = 14,
    RDB_VERSION_VALKEY = 80,
};

enum rdb_type {
    RDB_TYPE_STRING = 0,
    RDB_TYPE_LIST = 1,
    RDB_TYPE_SET = 2,
    RDB_TYPE_ZSET_TEXT = 3,
    RDB_TYPE_HASH = 4,
    RDB_TYPE_ZSET = 5,
    RDB_TYPE_MODULE = 7,
    RDB_TYPE_HASH_ZIPMAP = 9,
    RDB_TYPE_LIST_ZIPLIST = 10,
    RDB_TYPE_SET_INTSET = 11,
    RDB_TYPE_ZSET_ZIPLIST = 12,
    RDB_TYPE_HASH_ZIPLIST = 13,
    RDB_TYPE_LIST_OF_ZIPLISTS = 14,
    RDB_TYPE_STREAM_1 = 15,
    RDB_TYPE_HASH_LISTPACK = 16,
    RDB_TYPE_ZSET_LISTPACK = 17,
    RDB_TYPE_LIST_OF_LISTPACKS = 18,
    RDB_TYPE_STREAM_2 = 19,
    RDB_TYPE_SET_LISTPACK = 20,
    RDB_TYPE_STREAM_3 = 21,

    /* From here on the two differ. */
    RDB_TYPE_VALKEY_TIMED_HASH = 22,
    RDB_TYPE_TIMED_HASH_PREVIEW = 22,
    RDB_TYPE_TIMED_LISTPACK_PREVIEW = 23,
    RDB_TYPE_TIMED_HASH = 24,
    RDB_TYPE_TIMED_LISTPACK = 25,
    RDB_TYPE_STREAM_4 = 26,
    RDB_TYPE_STREAM_5 = 27,
    RDB_TYPE_ARRAY = 28,
};

enum rdb_opcode {
    RDB_OP_LEAST = 128, /* types count up from 0, and opcodes down from 255 */
    RDB_OP_VALKEY_SLOT_IMPORT = 243,
    RDB_OP_SLOT_INFO = 244,
    RDB_OP_FUNCTION = 245,
    RDB_OP_MODULE_DATA = 247,
    RDB_OP_IDLE_TIME = 248,
    RDB_OP_FREQUENCY = 249,
    RDB_OP_PROPERTY = 250,
    RDB_OP_TABLE_SIZES = 251,
    RDB_OP_DEADLINE_MS = 252,
    RDB_OP_DEADLINE_SECONDS = 253,
    RDB_OP_DATABASE = 254,
    RDB_OP_END = 255,
};

/* The first byte of a length, or of a string that has none. */
enum {
    RDB_LENGTH_14_BITS = 0x40,
    RDB_LENGTH_32_BITS = 0x80,
    RDB_LENGTH_64_BITS = 0x81,
    RDB_STRING_INT8 = 0xc0,
    RDB_STRING_INT32 = 0xc2,
    RDB_STRING_LZF = 0xc3,
};

/* Continues a CRC-64 (Jones) that starts from 0. */
uint64_t rdb_checksum(uint64_t checksum, struct slice bytes);
