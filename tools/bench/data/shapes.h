/* Data that several workloads use: the six shapes that together make the large store, and the inputs of
 * algebra. */
#pragma once

#include "tools/bench/data/data.h"

enum shape_name {
    IDS_SHAPE,
    WIDE_IDS_SHAPE,
    NAMES_SHAPE,
    BOARD_SHAPE,
    TAGS_SHAPE,
    FRIENDS_SHAPE,
    SHAPE_COUNT,
};

extern const struct collection shapes[SHAPE_COUNT];

/* The inputs of the algebra: a pair, and for ids and names two more that expressions use. */
extern const struct collection id_inputs[4], name_inputs[4], uuid_inputs[2], zset_inputs[2];

void shapes_load_pair(struct trial *trial, const struct collection *pair);

/* The sorted sets y and z, of 1M names each, half of them shared. */
void shapes_load_large_zsets(struct trial *trial);

/* Thirty sets of 50,000 random 63-bit ids, drawn from 500,000: the kind on which algebra is slowest. In a
 * request, VISITORS stands for their keys. */
void shapes_load_visitors(struct trial *trial);
#define VISITORS "<names 30>"

/* Ends with a SAVE. */
void shapes_load_all(struct trial *trial);

/* Adds `count` new members, spread over all the shapes. Each `seed` gives others. */
void shapes_scatter_writes(struct trial *trial, uint64_t count, uint64_t seed);

/* Notes enough of the store to tell that it is all there. */
void shapes_note(struct trial *trial);
