#include "tools/harness/files.h"

#include "base/require.h"

#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

bool files_read(const char *path, struct buffer *content)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    for (size_t size = BUFSIZ; size == BUFSIZ; content->size += size)
        size = fread(buffer_reserve(content, BUFSIZ), 1, BUFSIZ, file);
    *buffer_reserve(content, 1) = '\0';
    bool failed = ferror(file);
    fclose(file);
    return !failed;
}

bool files_write(const char *path, struct slice content)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool written = content.size == 0 || fwrite(content.data, content.size, 1, file) == 1;
    return fclose(file) == 0 && written;
}

static FTS *open_tree(const char *path)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    REQUIRE(tree);
    return tree;
}

void files_remove_tree(const char *path)
{
    FTS *tree = open_tree(path);
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info != FTS_D)
            remove(entry->fts_path);
    fts_close(tree);
}

uint64_t files_tree_bytes(const char *path)
{
    uint64_t bytes = 0;
    FTS *tree = open_tree(path);
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F)
            bytes += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
    fts_close(tree);
    return bytes;
}
