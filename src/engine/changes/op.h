/* The ops of the log. Their numbers are stored on disk, and docs/format/records.md has their fields. */
#pragma once

/* Each family numbers its ops from its own base. */
enum {
    OPS_OF_KEY = 0x00,
    OPS_OF_STRING = 0x20,
    OPS_OF_LIST = 0x40,
    OPS_OF_SET = 0x60,
    OPS_OF_ZSET = 0x80,
    OPS_OF_HASH = 0xa0,
    OPS_OF_MEMBER_DEADLINE = 0xc0,
    OPS_OF_VALUE = 0xe0,
    OPS_A_FAMILY = 0x20,
    OP_LIMIT = 0x100,
};

enum op {
    OP_DEL = OPS_OF_KEY + 1,
    OP_EXPIRED,
    OP_EXPIRE,
    OP_PERSIST,
    OP_RENAME,
    OP_COPY,
    OP_FLUSHDB,
    OP_SWAPDB,

    OP_SET = OPS_OF_STRING,
    OP_SETRANGE,
    OP_BITOP,
    OP_PFADD,
    OP_PFMERGE,

    OP_LPUSH = OPS_OF_LIST,
    OP_RPUSH,
    OP_LPOP,
    OP_RPOP,
    OP_LINSERT,
    OP_LSET,
    OP_LTRIM,
    OP_LREM,

    OP_SADD = OPS_OF_SET,
    OP_SREM,
    OP_SINTERSTORE,
    OP_SUNIONSTORE,
    OP_SDIFFSTORE,
    OP_SQUERYSTORE,

    OP_ZADD = OPS_OF_ZSET,
    OP_ZREM,
    OP_ZREMRANGE,
    OP_ZRANGESTORE,
    OP_ZUNIONSTORE,
    OP_ZINTERSTORE,
    OP_ZDIFFSTORE,

    OP_HSET = OPS_OF_HASH,
    OP_HUPDATE,
    OP_HDEL,

    OP_EXPIRE_MEMBERS = OPS_OF_MEMBER_DEADLINE,
    OP_PERSIST_MEMBERS,
    OP_REMOVE_MEMBERS,
    OP_EXPIRED_MEMBERS,
    OP_EXPIRED_UNTIL,

    OP_STORE_STRING = OPS_OF_VALUE + 1,
    OP_STORE_LIST,
    OP_STORE_SET,
    OP_STORE_ZSET,
    OP_STORE_HASH,
};
