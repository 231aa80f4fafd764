#include "tests/damage/image.h"

#include "storage/io/disk.h"
#include "tests/support/test.h"
#include "tools/harness/files.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEADER_SIZE = 160
};

static void add_name(void *context, const char *name)
{
    struct image *image = context;
    assert_true(image->count < IMAGE_FILE_LIMIT);
    snprintf(image->files[image->count++].name.text, NAME_CAPACITY, "%s", name);
}

static int by_name(const void *left, const void *right)
{
    const struct image_file *a = left, *b = right;
    return strcmp(a->name.text, b->name.text);
}

void image_read(struct image *image, const char *directory)
{
    struct disk disk = disk_of_system();
    *image = (struct image){0};
    assert_int_equal(disk.list(&disk, directory, add_name, image), 0);
    qsort(image->files, image->count, sizeof *image->files, by_name);
    for (struct image_file *file = image->files; file < image->files + image->count; file++)
        assert_true(files_read(test_format("%s/%s", directory, file->name.text), &file->content));
}

void image_copy(struct image *copy, const struct image *image)
{
    *copy = *image;
    for (size_t i = 0; i < image->count; i++) {
        copy->files[i].content = (struct buffer){0};
        buffer_append(&copy->files[i].content, buffer_slice(&image->files[i].content));
    }
}

void image_free(struct image *image)
{
    while (image->count > 0)
        buffer_free(&image->files[--image->count].content);
}

static bool same_content(const struct image_file *a, const struct image_file *b)
{
    return slice_equal(buffer_slice(&a->content), buffer_slice(&b->content));
}

bool image_equal(const struct image *a, const struct image *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; i < a->count && equal; i++)
        equal = by_name(&a->files[i], &b->files[i]) == 0 && same_content(&a->files[i], &b->files[i]);
    return equal;
}

void image_write_file(const struct image_file *file, const char *directory)
{
    const char *path = test_format("%s/%s", directory, file->name.text);
    if (file->deleted)
        unlink(path);
    else
        assert_true(files_write(path, buffer_slice(&file->content)));
}

void image_write(const struct image *image, const char *directory)
{
    files_remove_tree(directory);
    assert_int_equal(mkdir(directory, S_IRWXU), 0);
    for (size_t i = 0; i < image->count; i++)
        image_write_file(&image->files[i], directory);
}

struct image_file *image_pick(struct image *image, const char *prefix, struct random *random)
{
    struct image_file *picked = NULL;
    uint64_t seen = 0;
    for (struct image_file *file = image->files; file < image->files + image->count; file++)
        if (strncmp(file->name.text, prefix, strlen(prefix)) == 0 && random_below(random, ++seen) == 0)
            picked = file;
    return picked;
}

const char *harm_name(enum harm harm)
{
    static const char *const names[HARM_LIMIT] = {"a flipped bit", "a zeroed block",       "truncation",
                                                  "deletion",      "another store's file", "an older copy",
                                                  "a swap"};
    return names[harm];
}

/* Among the bytes that were written, and often where harm tells most: in a header, or at the very end. */
static size_t pick_offset(const struct buffer *content, struct random *random)
{
    size_t end = content->size;
    while (end > 1 && content->data[end - 1] == 0)
        end--;
    size_t anywhere = random_below(random, end), near = random_below(random, MIN(end, HEADER_SIZE));
    size_t first_blocks = random_below(random, 3) * DISK_BLOCK_SIZE;
    size_t choices[] = {anywhere, anywhere, anywhere - anywhere % DISK_BLOCK_SIZE + near, first_blocks + near,
                        end - 1 - near};
    size_t choice = choices[random_below(random, COUNT_OF(choices))];
    return MIN(choice, end - 1);
}

static void harm_bytes(struct buffer *content, enum harm harm, struct random *random)
{
    size_t offset = pick_offset(content, random), block = offset - offset % DISK_BLOCK_SIZE;
    if (harm == HARM_FLIP)
        content->data[offset] ^= (uint8_t)(1U << random_below(random, CHAR_BIT));
    else if (harm == HARM_ZERO)
        memset(content->data + block, 0, MIN(DISK_BLOCK_SIZE, content->size - block));
    else
        content->size = random_below(random, 2) ? offset : block;
}

static struct image_file *pick_donor(struct image *image, const struct image_file *file, enum harm harm,
                                     struct donors donors, struct random *random)
{
    if (harm == HARM_SWAP)
        return image_pick(image, "", random);
    if (harm == HARM_OLDER)
        return image_pick(donors.older, file->name.text, random);
    struct image_file *namesake = image_pick(donors.foreign, file->name.text, random);
    return namesake ? namesake : image_pick(donors.foreign, "log", random);
}

bool image_harm(struct image *image, struct image_file *file, enum harm harm, struct donors donors,
                struct random *random)
{
    if (harm == HARM_DELETE)
        return file->deleted = true;
    if (harm < HARM_DELETE) {
        if (file->content.size == 0)
            return false;
        harm_bytes(&file->content, harm, random);
        return true;
    }
    struct image_file *donor = pick_donor(image, file, harm, donors, random);
    if (!donor || same_content(donor, file))
        return false;
    struct buffer content = file->content;
    file->content = (struct buffer){0};
    buffer_append(&file->content, buffer_slice(&donor->content));
    if (harm == HARM_SWAP) {
        buffer_free(&donor->content);
        donor->content = content;
    } else {
        buffer_free(&content);
    }
    return true;
}
