#include "server/replication/stream/introduction.h"

#include "server/replication/stream/protocol.h"
#include "storage/io/codec.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    ARGUMENT_COUNT = 6
};

/* An id in a file would be copied with the others. The device's number is left out, as a reboot may change
 * it. */
int64_t introduction_directory_id(const char *directory)
{
    struct statx found = {0};
    statx(AT_FDCWD, directory, 0, STATX_INO | STATX_BTIME, &found);
    const uint64_t facts[] = {found.stx_ino, (uint64_t)found.stx_btime.tv_sec, found.stx_btime.tv_nsec};
    return (int64_t)(checksum_of(slice_of(facts, sizeof facts), 0) | 1);
}

void introduction_write(const struct introduction *introduction, enum introduction_form form,
                        struct reply *request)
{
    bool is_peer = form == INTRODUCE_PEER;
    reply_array(request, (is_peer ? 2U : 1U) + ARGUMENT_COUNT);
    if (is_peer)
        reply_bulk_text(request, "GROUP");
    reply_bulk_text(request, is_peer ? "MEET" : "REPLICATE");
    reply_bulk_integer(request, STREAM_VERSION);
    reply_bulk_integer(request, introduction->port);
    reply_bulk_integer(request, introduction->id);
    reply_bulk_integer(request, introduction->run_id);
    reply_bulk_text(request, introduction->announced.host);
    reply_bulk_integer(request, introduction->announced.port);
}

/* An address is "host:port", with an IPv6 host in brackets. */
static void take_host(char host[ADDRESS_SIZE], const char *address)
{
    bool bracketed = address[0] == '[';
    size_t size = (size_t)(strrchr(address, ':') - address) - (bracketed ? 2 : 0);
    *slice_copy(host, slice_of(address + bracketed, size)) = '\0';
}

bool introduction_parse(struct call *call, const char *address, struct introduction *introduction)
{
    const struct slice *args = call->args;
    int64_t version;
    *introduction = (struct introduction){0};
    take_host(introduction->source, address);
    if (!call_integer(call, args[0], &version))
        return false;
    if (version != STREAM_VERSION)
        return call_refuse(call,
                           "this server is Venn " VENN_VERSION
                           " and speaks version %d of the stream, not %" PRId64
                           "%s: upgrade the older of the two",
                           STREAM_VERSION, version, version == 1 ? ", which is that of Venn 0.1.0" : "");
    if (call->count != ARGUMENT_COUNT)
        return call_arity_error(call);
    if (!call_integer_between(call, args[1], 0, UINT16_MAX, NULL, &introduction->port))
        return false;
    if (!host_is_plain(args[4]))
        return call_refuse(call, "Invalid replica host");
    slice_copy(introduction->announced.host, args[4]);
    return call_integer(call, args[2], &introduction->id) &&
           call_integer(call, args[3], &introduction->run_id) &&
           call_integer_between(call, args[5], 0, UINT16_MAX, NULL, &introduction->announced.port);
}

struct endpoint introduction_address(const struct introduction *introduction)
{
    struct endpoint address = introduction->announced;
    if (!address.host[0])
        snprintf(address.host, sizeof address.host, "%s", introduction->source);
    address.port = address.port ? address.port : introduction->port;
    return address;
}
