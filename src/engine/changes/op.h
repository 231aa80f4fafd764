/* The ops of the log. Their numbers are stored on disk, and docs/format/records.md has their fields and the
 * numbers that are reserved. */
#pragma once

enum {
    OP_LIMIT = 0x100
};

enum op {
    OP_DEL = 0x01,
    OP_EXPIRED,
    OP_EXPIRE,
    OP_PERSIST,
    OP_RENAME,
    OP_COPY,
    OP_FLUSHDB,
    OP_SWAPDB,

    OP_SET = 0x20,
    OP_SETRANGE,
    OP_BITOP,
    OP_PFADD,
    OP_PFMERGE,

    OP_LPUSH = 0x40,
    OP_RPUSH,
    OP_LPOP,
    OP_RPOP,
    OP_LINSERT,
    OP_LSET,
    OP_LTRIM,
    OP_LREM,

    OP_SADD = 0x60,
    OP_SREM,
    OP_SINTERSTORE,
    OP_SUNIONSTORE,
    OP_SDIFFSTORE,
    OP_SQUERYSTORE,

    OP_ZADD = 0x80,
    OP_ZREM,
    OP_ZREMRANGE,
    OP_ZRANGESTORE,
    OP_ZUNIONSTORE,
    OP_ZINTERSTORE,
    OP_ZDIFFSTORE,

    OP_HSET = 0xa0,
    OP_HUPDATE,
    OP_HDEL,

    OP_EXPIRE_MEMBERS = 0xc0,
    OP_PERSIST_MEMBERS,
    OP_REMOVE_MEMBERS,
    OP_EXPIRED_MEMBERS,
    OP_EXPIRED_UNTIL,

    OP_STORE_STRING = 0xe1,
    OP_STORE_LIST,
    OP_STORE_SET,
    OP_STORE_ZSET,
    OP_STORE_HASH,
};
