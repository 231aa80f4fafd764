#include "structures/text/symbols_internal.h"

#include "base/macros.h"

/* These take, in order, the codes that are not printable characters. */
static const char *const runs[] = {
    // clang-format off
    /* JSON */
    "{\"", "\"}", "\":", ",\"", "\":\"", "\",\"", "\": ", ", \"", "\": \"", "\", \"", "true", "false",
    "null",
    /* addresses, and the words of keys */
    ".com", ".net", ".org", ".co.uk", "@gmail.com", "@yahoo.com", "@hotmail.com", "@outlook.com",
    "@icloud.com", "@example.", "mail", "https://", "www.", "user", "session", "token", "name", "time",
    "tion", "ing", "son",
    /* the pairs of letters that most shorten personal names and English words */
    "ab", "ac", "ad", "ag", "al", "am", "an", "ar", "as", "at", "au", "ay", "be", "bo", "ca", "ce", "ch",
    "ck", "co", "da", "de", "di", "do", "du", "ed", "el", "em", "en", "er", "es", "et", "ex", "ge", "go",
    "gu", "ha", "he", "ho", "ia", "ic", "id", "ie", "ig", "il", "im", "in", "io", "is", "it", "jo", "ke",
    "la", "le", "li", "lo", "lu", "ma", "me", "mi", "mo", "na", "nd", "ne", "ng", "no", "ns", "nt", "ok",
    "ol", "on", "or", "ou", "pa", "pe", "po", "qu", "ra", "rd", "re", "ri", "ro", "rs", "rt", "ru", "ry",
    "sa", "se", "sh", "so", "ss", "st", "su", "ta", "te", "th", "ti", "to", "tt", "ul", "un", "ur", "us",
    "ve", "vi",
    // clang-format on
};

_Static_assert(COUNT_OF(runs) + ('~' + 1 - ' ') == LAST_SYMBOL_CODE + 1 - FIRST_SYMBOL_CODE,
               "every code has a symbol");

struct symbol_table symbol_table;

static void define(uint8_t code, struct slice text)
{
    slice_copy(symbol_table.symbols[code].text, text);
    symbol_table.symbols[code].size = (uint8_t)text.size;
    memset(symbol_table.masks[code], UINT8_MAX, text.size);
}

static void add_to_chain(uint8_t code)
{
    const struct symbol *symbol = &symbol_table.symbols[code];
    if (symbol->size == 2)
        symbol_table.pairs[symbol->text[0]][symbol->text[1]] = code;
    uint8_t *link = &symbol_table.longest[symbol->text[0]][symbol->text[1]];
    while (symbol_table.symbols[*link].size > symbol->size)
        link = &symbol_table.shorter[*link];
    symbol_table.shorter[code] = *link;
    *link = code;
}

/* Lets the bytes from `first` to `last` be a beginning's character at that depth. */
static void admit(unsigned beginning, size_t depth, unsigned first, unsigned last)
{
    for (unsigned byte = first; byte <= last; byte++)
        symbol_table.sieve[byte] &= ~((uint64_t)beginning << SIEVE_LANE_BITS * depth);
}

static void admit_tokens(void)
{
    for (size_t depth = 0; depth < SIEVE_DEPTH; depth++) {
        admit(BEGINS_LOWER_HEX | BEGINS_UPPER_HEX | BEGINS_ADDRESS, depth, '0', '9');
        admit(BEGINS_LOWER_HEX, depth, 'a', 'f');
        admit(BEGINS_UPPER_HEX, depth, 'A', 'F');
        admit(depth ? BEGINS_ADDRESS : 0, depth, '.', '.');
        admit(BEGINS_UNPRINTABLE, depth, 0, depth ? UINT8_MAX : ' ' - 1);
    }
    admit(BEGINS_UNPRINTABLE, 0, '~' + 1, UINT8_MAX);
}

static void admit_long_symbols(void)
{
    unsigned beginning = BEGINS_LONG_SYMBOL;
    for (char first = ' '; is_printable((uint8_t)first); first++) {
        bool is_taken = false;
        for (size_t i = 0; i < COUNT_OF(runs); i++) {
            if (runs[i][0] != first || strlen(runs[i]) <= 2)
                continue;
            struct slice run = slice_of_text(runs[i]);
            is_taken = true;
            for (size_t depth = 0; depth < SIEVE_DEPTH; depth++)
                admit(beginning, depth, depth < run.size ? run.data[depth] : 0,
                      depth < run.size ? run.data[depth] : UINT8_MAX);
        }
        beginning <<= is_taken;
        if (beginning >> SIEVE_LANE_BITS)
            beginning = BEGINS_LONG_SYMBOL;
    }
}

__attribute__((constructor)) static void fill_table(void)
{
    memset(symbol_table.sieve, UINT8_MAX, sizeof symbol_table.sieve);
    admit_tokens();
    admit_long_symbols();
    for (uint8_t code = ' '; is_printable(code); code++) {
        define(code, slice_of(&code, 1));
        memset(symbol_table.longest[code], code, ASCII_COUNT);
        memset(symbol_table.pairs[code], code, sizeof *symbol_table.pairs);
    }
    uint8_t code = FIRST_SYMBOL_CODE;
    for (size_t i = 0; i < COUNT_OF(runs); i++, code++) {
        while (is_printable(code))
            code++;
        define(code, slice_of_text(runs[i]));
        add_to_chain(code);
    }
}
