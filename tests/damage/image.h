/* The files of a data directory, in memory, and random damage to them. */
#pragma once

#include "base/buffer.h"
#include "base/random.h"
#include "storage/common/names.h"

enum {
    IMAGE_FILE_LIMIT = 64
};

struct image {
    struct image_file {
        struct name name;
        struct buffer content;
        bool deleted;
    } files[IMAGE_FILE_LIMIT];
    size_t count;
};

/* Into an image that holds nothing. */
void image_read(struct image *image, const char *directory);
void image_copy(struct image *copy, const struct image *image);
void image_free(struct image *image);
bool image_equal(const struct image *a, const struct image *b);

/* Writes one file over the one in the directory, or removes that. */
void image_write_file(const struct image_file *file, const char *directory);
/* Replaces all that the directory holds. */
void image_write(const struct image *image, const char *directory);

/* A file whose name begins so. NULL if there is none. */
struct image_file *image_pick(struct image *image, const char *prefix, struct random *random);

enum harm {
    HARM_FLIP,
    HARM_ZERO,
    HARM_TRUNCATE,
    HARM_DELETE,
    HARM_FOREIGN, /* a file of the same kind, from another store */
    HARM_OLDER,
    HARM_SWAP, /* with another file */
    HARM_LIMIT,
};

struct donors {
    struct image *foreign, *older;
};

const char *harm_name(enum harm harm);

/* Harms one file of the image. False, with nothing changed, if that is not possible with this one. */
bool image_harm(struct image *image, struct image_file *file, enum harm harm, struct donors donors,
                struct random *random);
