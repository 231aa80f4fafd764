#include "server/replication/introduction.h"

#include "base/random.h"
#include "server/replication/protocol.h"
#include "storage/io/codec.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    SHORT_FORM_COUNT = 2,
    LONG_FORM_COUNT = 6,
};

/* An id in a file would be copied with the others. The device's number is left out, as a reboot may change
 * it. */
void introduction_choose_ids(struct introduction *introduction, const char *directory)
{
    struct statx found = {0};
    statx(AT_FDCWD, directory, 0, STATX_INO | STATX_BTIME, &found);
    const uint64_t facts[] = {found.stx_ino, (uint64_t)found.stx_btime.tv_sec, found.stx_btime.tv_nsec};
    introduction->id = (int64_t)(checksum_of(slice_of(facts, sizeof facts), 0) | 1);
    random_from_system(&introduction->run_id, sizeof introduction->run_id);
    introduction->run_id |= 1;
}

void introduction_write(const struct introduction *introduction, bool short_form, struct reply *request)
{
    reply_array(request, 1 + (short_form ? SHORT_FORM_COUNT : LONG_FORM_COUNT));
    reply_bulk_text(request, "REPLICATE");
    reply_bulk_integer(request, STREAM_VERSION);
    reply_bulk_integer(request, introduction->port);
    if (short_form)
        return;
    reply_bulk_integer(request, introduction->id);
    reply_bulk_integer(request, introduction->run_id);
    reply_bulk_text(request, introduction->announced.host);
    reply_bulk_integer(request, introduction->announced.port);
}

bool introduction_parse(struct call *call, struct introduction *introduction)
{
    const struct slice *args = call->args;
    int64_t version;
    *introduction = (struct introduction){0};
    if (!call_integer(call, args[0], &version))
        return false;
    if (version != STREAM_VERSION)
        return call_refuse(call, "this primary speaks version %d of the stream, not %" PRId64, STREAM_VERSION,
                           version);
    if (!call_integer_between(call, args[1], 0, UINT16_MAX, NULL, &introduction->port))
        return false;
    if (call->count == SHORT_FORM_COUNT)
        return true;
    if (call->count != LONG_FORM_COUNT)
        return call_arity_error(call);
    if (!host_is_plain(args[4]))
        return call_refuse(call, "Invalid replica host");
    slice_copy(introduction->announced.host, args[4]);
    return call_integer(call, args[2], &introduction->id) &&
           call_integer(call, args[3], &introduction->run_id) &&
           call_integer_between(call, args[5], 0, UINT16_MAX, NULL, &introduction->announced.port);
}
