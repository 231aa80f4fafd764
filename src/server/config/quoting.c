#include "server/config/quoting.h"

void append_quoted(struct buffer *out, struct slice bytes)
{
    static const char special[] = "\\\"\n\r\t\a\b", letters[] = "\\\"nrtab";
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '\\' && byte != '"') {
            buffer_append_byte(out, byte);
            continue;
        }
        const char *found = memchr(special, byte, sizeof special - 1);
        if (found)
            buffer_append(out, slice_of((char[]){'\\', letters[found - special]}, 2));
        else
            buffer_printf(out, "\\x%02x", byte);
    }
    buffer_append_byte(out, '"');
}
