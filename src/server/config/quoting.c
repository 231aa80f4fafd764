#include "server/config/quoting.h"

void append_quoted(struct buffer *out, struct slice bytes)
{
    static const char special[] = "\\\"\n\r\t\a\b", letters[] = "\\\"nrtab";
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        const char *found = memchr(special, byte, sizeof special - 1);
        if (found)
            buffer_printf(out, "\\%c", letters[found - special]);
        else if (byte < ' ' || byte > '~')
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_append_byte(out, byte);
    }
    buffer_append_byte(out, '"');
}
