/* The layout of LMDB's pages (its data version 1, 64-bit), and the checks that one page allows. No I/O. */
#pragma once

#include "base/bytes.h"

enum {
    LMDB_PAGE_HEADER_SIZE = 16,
    LMDB_META_PAGES = 2,
    LMDB_META_SIZE = 152,
    LMDB_SMALLEST_PAGE = 4096,
    LMDB_LARGEST_PAGE = 32768,
    LMDB_DEPTH_LIMIT = 16,
};

struct lmdb_tree {
    uint64_t root;
    unsigned depth; /* 0 if it is empty */
    uint64_t entries;
};

struct lmdb_meta {
    size_t page_size;
    struct lmdb_tree free_tree;
    struct lmdb_tree main_tree;
    uint64_t last_page;
    uint64_t transaction;
};

struct lmdb_node {
    struct slice key;
    uint64_t page;      /* a branch's child, or where a value that overflows begins; else 0 */
    struct slice value; /* only its size if it overflows */
};

/* Whether this is the header of page `number`, of any kind. */
bool lmdb_begins_page(const uint8_t *header, uint64_t number);

/* `bytes` are the first LMDB_META_SIZE of meta page `number`. */
MUST_USE bool lmdb_parse_meta(const uint8_t *bytes, uint64_t number, struct lmdb_meta *meta);

/* The number of nodes, or 0 unless it is page `number`, of that kind, with nodes that fill their part of
 * it exactly. Only then may nodes be asked for. */
size_t lmdb_check_page(struct slice page, uint64_t number, bool leaf);
/* Of a page that has passed. */
size_t lmdb_node_count(struct slice page);
struct lmdb_node lmdb_node_at(struct slice page, size_t index, bool leaf);

/* How many pages the value that begins with this header owns; 0 if it is not overflow page `number`. */
uint32_t lmdb_overflow_pages(const uint8_t *header, uint64_t number);
