#include "tools/inspect/output/rows.h"

#include "base/number.h"
#include "base/require.h"
#include "base/score.h"
#include "base/time_units.h"
#include "tools/common/cli.h"
#include "tools/common/time_text.h"
#include "tools/inspect/output/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <time.h>

enum {
    MEASURED_ROWS = 1000,
    MEASURED_SIZE = 1024 * 1024,
    WIDEST_COLUMN = 60,
    COLUMN_GAP = 2,
    ABRIDGED_SIZE = 100,
    ABRIDGED_ITEMS = 8,
    WRITE_SIZE = 64 * 1024,
};

void sink_write(struct sink *sink, struct buffer *text)
{
    if (sink->progress)
        progress_clear(sink->progress);
    if (text->size)
        (void)fwrite(text->data, 1, text->size, sink->stream);
    text->size = 0;
}

static bool is_hidden(const struct rows *rows, size_t column)
{
    return rows->layout.hidden >> column & 1;
}

static bool is_for_people(const struct rows *rows)
{
    return rows->sink->format == FORMAT_TABLE || rows->sink->format == FORMAT_HTML;
}

static bool is_abridged(const struct rows *rows)
{
    return rows->layout.abridged && is_for_people(rows);
}

/* Tables, for a terminal or a page. Their cells are held until the columns are known. */

static void append_spaces(struct buffer *line, size_t count)
{
    memset(buffer_extend(line, count), ' ', count);
}

static void append_heading(struct buffer *out, const char *name)
{
    for (; *name; name++)
        buffer_append_byte(out, *name == '_' ? ' ' : (uint8_t)*name);
    buffer_append_byte(out, '\0');
}

static const char *print_html_row(struct rows *rows, const char *cell, const char *tag)
{
    buffer_append(&rows->line, SLICE("<tr>"));
    for (size_t i = 0; i < rows->column_count; i++, cell += strlen(cell) + 1) {
        if (is_hidden(rows, i))
            continue;
        buffer_printf(&rows->line, "<%s class=\"%s\">", tag,
                      rows->numeric[i] ? "number" : rows->layout.columns[i]);
        text_append_html(&rows->line, slice_of_text(cell));
        buffer_printf(&rows->line, "</%s>", tag);
    }
    buffer_append(&rows->line, SLICE("</tr>\n"));
    return cell;
}

/* Returns the first cell of the next row. */
static const char *print_row(struct rows *rows, const char *cell, bool heading)
{
    if (rows->sink->format == FORMAT_HTML)
        return print_html_row(rows, cell, heading ? "th" : "td");
    size_t owed = 0;
    for (size_t i = 0; i < rows->column_count; i++, cell += strlen(cell) + 1) {
        if (is_hidden(rows, i))
            continue;
        size_t width = text_width(cell);
        size_t slack = rows->widths[i] - MIN(width, rows->widths[i]);
        owed += rows->numeric[i] ? slack : 0;
        if (*cell) {
            append_spaces(&rows->line, owed);
            buffer_append(&rows->line, slice_of_text(cell));
            owed = 0;
        }
        owed += COLUMN_GAP + (rows->numeric[i] ? 0 : slack);
    }
    buffer_append_byte(&rows->line, '\n');
    return cell;
}

static void widen_for(struct rows *rows, const struct buffer *cells)
{
    for (size_t at = 0, i = 0; at < cells->size; i = i + 1 < rows->column_count ? i + 1 : 0) {
        const char *cell = (const char *)cells->data + at;
        size_t width = text_width(cell);
        if (width <= WIDEST_COLUMN)
            rows->widths[i] = MAX(rows->widths[i], width);
        at += strlen(cell) + 1;
    }
}

static void print_headings(struct rows *rows)
{
    struct buffer headings = {0};
    REQUIRE(rows->column_count > 0);
    for (size_t i = 0; i < rows->column_count; i++)
        append_heading(&headings, rows->layout.columns[i]);
    widen_for(rows, &headings);
    widen_for(rows, &rows->held);
    print_row(rows, (const char *)headings.data, true);
    buffer_free(&headings);
}

static void print_upright(struct rows *rows)
{
    int width = 0;
    for (size_t i = 0; i < rows->column_count; i++)
        width = MAX(width, (int)strlen(rows->layout.columns[i]));
    const char *cell = (const char *)rows->held.data;
    for (size_t i = 0; i < rows->column_count; i++, cell += strlen(cell) + 1) {
        rows->cell.size = 0;
        append_heading(&rows->cell, rows->layout.columns[i]);
        if (*cell)
            buffer_printf(&rows->line, "%-*s%s\n", width + COLUMN_GAP, (const char *)rows->cell.data, cell);
    }
}

static void print_held(struct rows *rows)
{
    if (rows->layout.upright) {
        print_upright(rows);
        return;
    }
    if (!rows->measured)
        print_headings(rows);
    rows->measured = true;
    for (const char *cell = (const char *)rows->held.data, *end = cell + rows->held.size; cell < end;)
        cell = print_row(rows, cell, false);
    rows->held.size = 0;
}

/* Cells. Each is built in `cell`, as JSON or as escaped text, and then goes to its place. */

static void place_in_json(struct rows *rows, bool null)
{
    if (rows->column == 0) {
        buffer_append_byte(&rows->line, '{');
        rows->row_start = rows->line.size;
        if (rows->layout.section)
            buffer_printf(&rows->line, "\"section\":\"%s\"", rows->layout.section);
    }
    if (!is_hidden(rows, rows->column) && !(null && rows->layout.sparse)) {
        buffer_append(&rows->line, rows->line.size > rows->row_start ? SLICE(",\"") : SLICE("\""));
        buffer_append(&rows->line, slice_of_text(rows->layout.columns[rows->column]));
        buffer_append(&rows->line, SLICE("\":"));
        buffer_append(&rows->line, null ? SLICE("null") : buffer_slice(&rows->cell));
    }
    if (rows->column + 1 == rows->column_count)
        buffer_append(&rows->line, SLICE("}\n"));
}

/* Sections have different columns and a CSV file has one header, so there each cell gets a line. */
static void place_in_csv(struct rows *rows, bool numeric)
{
    const char *section = rows->layout.section;
    if (!is_hidden(rows, rows->column)) {
        if (section)
            buffer_printf(&rows->line, "%s,%" PRIu64 ",%s,", section, rows->count + 1,
                          rows->layout.columns[rows->column]);
        if (numeric)
            buffer_append(&rows->line, buffer_slice(&rows->cell));
        else
            text_append_csv(&rows->line, buffer_slice(&rows->cell));
        buffer_append_byte(&rows->line, section ? '\n' : ',');
    }
    if (rows->column + 1 == rows->column_count)
        rows->line.data[rows->line.size - 1] = '\n';
}

static void end_row(struct rows *rows)
{
    rows->column = 0;
    rows->count++;
    if (is_for_people(rows) && !rows->layout.upright &&
        (rows->measured || rows->count >= MEASURED_ROWS || rows->held.size >= MEASURED_SIZE))
        print_held(rows);
    if (rows->line.size >= WRITE_SIZE || rows->sink->progress)
        sink_write(rows->sink, &rows->line);
}

static void end_cell(struct rows *rows, bool numeric)
{
    if (rows->in_list)
        return;
    if (rows->sink->format == FORMAT_JSON) {
        place_in_json(rows, rows->cell.size == 0);
    } else if (rows->sink->format == FORMAT_CSV) {
        place_in_csv(rows, numeric);
    } else {
        rows->numeric[rows->column] |= numeric && !rows->measured;
        buffer_append(&rows->held, buffer_slice(&rows->cell));
        buffer_append_byte(&rows->held, '\0');
    }
    rows->cell.size = 0;
    if (++rows->column == rows->column_count)
        end_row(rows);
}

/* False for an item that is left out of its list. */
static bool begin_cell(struct rows *rows)
{
    if (!rows->in_list)
        return true;
    if (rows->item_count++ >= ABRIDGED_ITEMS && is_abridged(rows))
        return false;
    if (rows->item_count > 1)
        buffer_append_byte(&rows->cell, rows->sink->format == FORMAT_JSON ? ',' : ' ');
    return true;
}

static void add_number(struct rows *rows, struct slice text)
{
    if (begin_cell(rows))
        buffer_append(&rows->cell, text);
    end_cell(rows, true);
}

void rows_null(struct rows *rows)
{
    end_cell(rows, false);
}

void rows_bytes(struct rows *rows, struct slice bytes)
{
    if (!begin_cell(rows))
        return;
    bool cut = is_abridged(rows) && bytes.size > ABRIDGED_SIZE;
    if (rows->sink->format == FORMAT_JSON)
        text_append_json(&rows->cell, bytes);
    else if (rows->sink->format == FORMAT_CSV && !rows->in_list)
        buffer_append_escaped(&rows->cell, bytes);
    else
        text_append_plain(&rows->cell, cut ? text_head(bytes, ABRIDGED_SIZE) : bytes, rows->in_list);
    if (cut)
        buffer_printf(&rows->cell, "...(%zu bytes)", bytes.size);
    end_cell(rows, false);
}

void rows_word(struct rows *rows, const char *word)
{
    if (word && begin_cell(rows)) {
        if (rows->sink->format == FORMAT_JSON)
            text_append_json(&rows->cell, slice_of_text(word));
        else
            buffer_append(&rows->cell, slice_of_text(word));
    }
    end_cell(rows, false);
}

void rows_integer(struct rows *rows, int64_t number)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    add_number(rows, integer_format(number, room));
}

void rows_count(struct rows *rows, uint64_t count)
{
    if (rows->sink->format == FORMAT_HTML)
        add_number(rows, slice_of_text(text_of_count(count).text));
    else
        rows_integer(rows, (int64_t)count);
}

void rows_size(struct rows *rows, uint64_t bytes)
{
    if (is_for_people(rows))
        add_number(rows, slice_of_text(cli_size(bytes).text));
    else
        rows_count(rows, bytes);
}

void rows_score(struct rows *rows, double score)
{
    uint8_t room[SCORE_TEXT_SIZE];
    if (isinf(score) && rows->sink->format == FORMAT_JSON)
        rows_bytes(rows, score_format(score, room));
    else
        add_number(rows, score_format(score, room));
}

void rows_ratio(struct rows *rows, uint64_t over, uint64_t under)
{
    if (under)
        buffer_printf(&rows->cell, "%.2f%s", (double)over / (double)under, is_for_people(rows) ? "x" : "");
    end_cell(rows, true);
}

void rows_time(struct rows *rows, int64_t time_us)
{
    rows_word(rows, time_us ? time_format(time_us).text : NULL);
}

/* A deadline may lie further ahead than microseconds can count. */
void rows_deadline(struct rows *rows, int64_t deadline_ms)
{
    struct time_text shown;
    time_t seconds = deadline_ms / MS_PER_SECOND;
    struct tm parts = {0};
    if (deadline_ms == 0 || !gmtime_r(&seconds, &parts)) {
        rows_null(rows);
        return;
    }
    size_t size = strftime(shown.text, sizeof shown.text, "%Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(shown.text + size, sizeof shown.text - size, ".%03dZ", (int)(deadline_ms % MS_PER_SECOND));
    rows_word(rows, shown.text);
}

void rows_open_list(struct rows *rows)
{
    rows->in_list = true;
    rows->item_count = 0;
    if (rows->sink->format == FORMAT_JSON)
        buffer_append_byte(&rows->cell, '[');
}

void rows_close_list(struct rows *rows)
{
    if (rows->sink->format == FORMAT_JSON)
        buffer_append_byte(&rows->cell, ']');
    else if (is_abridged(rows) && rows->item_count > ABRIDGED_ITEMS)
        buffer_printf(&rows->cell, " ...(%zu more)", rows->item_count - ABRIDGED_ITEMS);
    rows->in_list = false;
    end_cell(rows, false);
}

static void print_csv_header(struct rows *rows)
{
    if (rows->layout.section) {
        if (rows->sink->sections == 0)
            buffer_append(&rows->line, SLICE("section,row,field,value\n"));
        return;
    }
    for (size_t i = 0; i < rows->column_count; i++)
        if (!is_hidden(rows, i))
            buffer_printf(&rows->line, "%s%s", rows->line.size ? "," : "", rows->layout.columns[i]);
    buffer_append_byte(&rows->line, '\n');
}

void rows_begin(struct rows *rows, struct sink *sink, struct rows_layout layout)
{
    *rows = (struct rows){.sink = sink, .layout = layout};
    while (layout.columns[rows->column_count])
        rows->column_count++;
    REQUIRE(rows->column_count <= ROWS_COLUMN_LIMIT && sink->format != FORMAT_RESP);
    if (sink->format == FORMAT_CSV)
        print_csv_header(rows);
    else if (sink->format == FORMAT_HTML)
        buffer_append(&rows->line, SLICE("<div class=\"scroll\"><table>\n"));
    else if (sink->format == FORMAT_TABLE && layout.section)
        buffer_printf(&rows->line, "%s# %c%s\n", sink->sections ? "\n" : "", toupper(*layout.section),
                      layout.section + 1);
    sink->sections++;
}

void rows_end(struct rows *rows)
{
    REQUIRE(rows->column == 0);
    if (rows->held.size)
        print_held(rows);
    else if (rows->count == 0 && rows->layout.section && rows->sink->format == FORMAT_TABLE)
        buffer_append(&rows->line, SLICE("none\n"));
    if (rows->sink->format == FORMAT_HTML)
        buffer_append(&rows->line, SLICE("</table></div>\n"));
    sink_write(rows->sink, &rows->line);
    buffer_free(&rows->cell);
    buffer_free(&rows->line);
    buffer_free(&rows->held);
}
