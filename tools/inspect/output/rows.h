/* Results as rows of cells, in any format. A row ends with its last cell.
 *
 * Memory does not grow with the rows: a table takes its widths from the first thousand. */
#pragma once

#include "base/buffer.h"
#include "tools/common/progress.h"

#include <stdio.h>

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_RESP, /* has no rows */
    FORMAT_HTML,
};

enum {
    ROWS_COLUMN_LIMIT = 24
};

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Where results go. A failed write is for the stream's owner to notice. */
struct sink {
    FILE *stream;
    enum format format;
    struct progress *progress; /* cleared before a write, if they share a terminal; else NULL */
    unsigned sections;         /* begun so far */
};

/* Writes what the buffer holds, and empties it. */
void sink_write(struct sink *sink, struct buffer *text);

struct rows_layout {
    const char *const *columns; /* ends with NULL */
    uint32_t hidden;            /* bit n: the cells of column n are dropped */
    const char *section;        /* for one of several tables in one output */
    bool upright;               /* a table of one row, shown a cell a line */
    bool abridged;              /* a table cuts long cells and lists short */
    bool sparse;                /* JSON leaves out what is null */
};

struct rows {
    struct sink *sink;
    struct rows_layout layout;
    uint64_t count; /* of whole rows */
    size_t column;
    size_t column_count;
    size_t row_start; /* in `line` */
    size_t item_count;
    bool in_list;
    struct buffer cell;
    struct buffer line;
    /* For a table. */
    struct buffer held; /* cells, each followed by a NUL */
    bool measured;
    size_t widths[ROWS_COLUMN_LIMIT];
    bool numeric[ROWS_COLUMN_LIMIT];
};

/* What the layout points to must last until the end. */
void rows_begin(struct rows *rows, struct sink *sink, struct rows_layout layout);
void rows_end(struct rows *rows);

/* Each adds a cell, or an item of a list. */
void rows_null(struct rows *rows);
void rows_bytes(struct rows *rows, struct slice bytes);
void rows_word(struct rows *rows, const char *word); /* of ours, which needs no escapes; NULL is null */
void rows_integer(struct rows *rows, int64_t number);
void rows_count(struct rows *rows, uint64_t count);
void rows_size(struct rows *rows, uint64_t bytes);                 /* with a unit, for people */
void rows_score(struct rows *rows, double score);                  /* in JSON, an infinity is a string */
void rows_ratio(struct rows *rows, uint64_t over, uint64_t under); /* null if `under` is 0 */
void rows_time(struct rows *rows, int64_t time_us);                /* 0 is null */
void rows_deadline(struct rows *rows, int64_t deadline_ms);        /* likewise */

/* The items between them make one cell. */
void rows_open_list(struct rows *rows);
void rows_close_list(struct rows *rows);
