#include "tests/support/parting.h"

#include "storage/recovery/source.h"
#include "storage/rewind.h"
#include "tests/support/program.h"

static void stop(struct served *served)
{
    remote_close(served->client);
    node_stop(served->node);
}

static void start(struct served *served)
{
    node_start(served->node);
    served->client = node_connect(served->node);
}

struct served served_part_from(struct served *served)
{
    const char *copy = test_format("%s/copy", test_directory());
    stop(served);
    RUN_OK("cp", "-r", "--sparse=always", served->node->directory, copy);
    start(served);
    return served_from(copy);
}

const char *served_rewind(struct served *served, int64_t lsn)
{
    const char *directory = served->node->directory;
    struct source source;
    struct error error;
    stop(served);
    assert_int_equal(source_open_log(&source, NULL, directory, &error), STATUS_OK);
    struct rewind rewind = {.directory = directory,
                            .lsn = (uint64_t)lsn,
                            .note = slice_of(source.control.note, source.control.note_size)};
    if (store_rewind(&rewind, &error) != STATUS_OK)
        FAIL("%s", error.text);
    source_close(&source);
    start(served);
    return test_format("%s/%s", directory, rewind.aside.text);
}
