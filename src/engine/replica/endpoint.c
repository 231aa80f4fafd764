#include "engine/replica/endpoint.h"

#include <ctype.h>

bool host_is_plain(struct slice host)
{
    for (size_t i = 0; i < host.size; i++)
        if (!isgraph(host.data[i]) || host.data[i] == ',' || host.data[i] == '=')
            return false;
    return host.size < sizeof(((struct endpoint *)0)->host);
}

void endpoint_append(struct buffer *out, const struct endpoint *endpoint)
{
    append_u16(out, (uint16_t)endpoint->port);
    append_sized(out, slice_of_text(endpoint->host));
}

bool endpoint_read(struct reader *reader, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){.port = read_u16(reader)};
    struct slice host = read_sized(reader);
    if (host.size >= sizeof endpoint->host)
        return false;
    slice_copy(endpoint->host, host);
    return !reader->failed;
}
