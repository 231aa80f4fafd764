/* Commands in RESP, as `redis-cli --pipe` takes them. */
#pragma once

#include "base/number.h"
#include "base/score.h"
#include "tools/inspect/output/rows.h"

/* A number as an argument. It lasts to the end of the block. */
#define INTEGER_TEXT(number) integer_format((int64_t)(number), (uint8_t[INTEGER_TEXT_SIZE]){0})
#define SCORE_TEXT(score) score_format(score, (uint8_t[SCORE_TEXT_SIZE]){0})

enum {
    BATCH_SIZE = 64 * 1024,
    BATCH_ITEMS = 1000,
};

/* The last arguments of a command, while they are gathered. All zeros is an empty list. */
struct arguments {
    struct buffer text;
    size_t count;
    size_t items; /* members, fields or elements, which may take several arguments each */
};

void arguments_add(struct arguments *arguments, struct slice bytes);
void arguments_add_all(struct arguments *arguments, const struct arguments *more);
/* Whether further items belong in another command. */
bool arguments_are_full(const struct arguments *arguments);
void arguments_clear(struct arguments *arguments);
void arguments_free(struct arguments *arguments);

/* Set the sink of one that is otherwise zeros. */
struct resp {
    struct sink *sink;
    unsigned database;    /* that the next command is for; may be set at any time */
    char script_name[41]; /* for steps_internal.h, once it has sent its script */

    bool has_selected;
    unsigned selected;
    struct buffer text;
    enum {
        GROUP_NONE,
        GROUP_EMPTY,
        GROUP_OF_ONE,
        GROUP_OF_MANY
    } group;
    size_t group_start; /* in `text` */
};

/* Writes one command: the words, and then `rest`, which may be NULL and is cleared. */
void resp_send(struct resp *resp, const struct slice *words, size_t count, struct arguments *rest);

#define SLICES(...) (const struct slice[]){__VA_ARGS__}, COUNT_OF(((const struct slice[]){__VA_ARGS__}))
#define SEND(resp, name, ...) resp_send(resp, SLICES(slice_of_text(name), __VA_ARGS__), NULL)
#define SEND_WITH(resp, rest, name, ...) resp_send(resp, SLICES(slice_of_text(name), __VA_ARGS__), rest)

/* The commands between these two take effect together: if there are several, they are a MULTI block. */
void resp_open_group(struct resp *resp);
void resp_close_group(struct resp *resp);

/* A group that is still open is left without effect. */
void resp_end(struct resp *resp);
