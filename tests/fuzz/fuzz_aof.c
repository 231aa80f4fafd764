/* Reads the input as a manifest, and replays it as the commands of an append-only file. A file and a pipe
 * must end alike, and whatever is built must be sound. */
#include "tests/fuzz/fuzz.h"

#include "base/require.h"
#include "engine/persistence/loading.h"
#include "tools/common/source/aof_manifest_internal.h"
#include "tools/common/source/aof_replay_internal.h"

static void read_as_manifest(struct slice input)
{
    struct aof_manifest manifest;
    struct error error;
    if (aof_manifest_parse(input, &manifest, &error) == STATUS_OK)
        for (size_t i = 0; i < manifest.count; i++)
            REQUIRE(manifest.names[i][0] && !strchr(manifest.names[i], '/'));
    aof_manifest_free(&manifest);
}

static void replay_commands(struct aof_reader *reader)
{
    struct engine *engine =
        engine_create(&(struct engine_options){.settings = engine_default_settings(), .seed = 1});
    struct transaction *transaction = transaction_create(engine);
    struct unsupported unsupported = {UNSUPPORTED_SKIP_QUIETLY, .progress = &(struct progress){0}};
    struct aof_replay replay;
    struct error error;
    aof_replay_open(&replay, transaction, &unsupported);
    REQUIRE(aof_replay_file(&replay, reader, "input", &error) != STATUS_IO);
    aof_replay_close(&replay);
    transaction_destroy(transaction);
    REQUIRE(unsupported_finish(&unsupported, engine, &error) == STATUS_OK &&
            engine_check(engine, &error) == STATUS_OK);
    engine_destroy(engine);
}

static void compare_readers(struct aof_reader *file, struct aof_reader *pipe)
{
    struct aof_command ours, theirs;
    struct error error;
    for (enum status status = STATUS_OK; status == STATUS_OK;) {
        status = aof_reader_next(file, &ours, &error);
        REQUIRE(aof_reader_next(pipe, &theirs, &error) == status);
        REQUIRE(status != STATUS_OK || (ours.offset == theirs.offset && ours.count == theirs.count));
        REQUIRE(status != STATUS_NOT_FOUND ||
                (file->torn_offset == pipe->torn_offset && file->end_offset == file->size));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_manifest(slice_of(data, size));
    if (size == 0)
        return 0;
    const uint64_t sizes[] = {size, size, AOF_SIZE_OF_PIPE};
    struct aof_reader readers[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        aof_reader_open(&readers[i], fmemopen((void *)data, size, "r"), sizes[i], 0, SLICE(""));
    replay_commands(&readers[0]);
    compare_readers(&readers[1], &readers[2]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fclose(readers[i].file);
        aof_reader_close(&readers[i]);
    }
    return 0;
}
