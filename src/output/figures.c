// Formats a cell by the type of its column: rounded and with a unit for people, or so that it reads back exactly.
#include "output/figures.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void add_duration(struct buffer *out, struct style style, int64_t ns) { add_time(out, ns, style.unicode); }

static void add_date(struct buffer *out, int64_t ns, bool exact)
{
    time_t seconds = ns / 1000000000;
    struct tm parts;
    char text[40];
    if (!gmtime_r(&seconds, &parts) ||
        !strftime(text, sizeof text, exact ? "%Y-%m-%dT%H:%M:%S" : "%Y-%m-%d %H:%M:%S UTC", &parts))
        return;
    buffer_add_text(out, text);
    if (exact)
        buffer_format(out, ".%09lldZ", (long long)(ns % 1000000000));
}

void add_readable_cell(struct buffer *out, struct style style, enum column_type type, int64_t cell)
{
    switch (type) {
    case COLUMN_COUNT:
        add_count(out, cell);
        break;
    case COLUMN_DURATION:
    case COLUMN_TIME:
        add_duration(out, style, cell);
        break;
    case COLUMN_DATE:
        add_date(out, cell, false);
        break;
    case COLUMN_BYTES:
        add_size(out, cell);
        break;
    case COLUMN_PERCENT:
        buffer_format(out, "%.1f%%", (double)cell / 100);
        break;
    case COLUMN_REAL:
        if (fabs(cell_real(cell)) >= 0.1 && fabs(cell_real(cell)) < 1e9)
            add_three_digits(out, cell_real(cell), "");
        else
            buffer_format(out, "%.3g", cell_real(cell));
        break;
    case COLUMN_FLAG:
        buffer_add_text(out, cell ? "yes" : "no");
        break;
    default:
        buffer_add_integer(out, cell);
    }
}

// The fewest digits, from 15, that read back as the same number.
static void add_real(struct buffer *out, double value)
{
    char text[32];
    for (int digits = 15;
         snprintf(text, sizeof text, "%.*g", digits, value) > 0 && digits < 17 && strtod(text, NULL) != value;)
        digits++;
    buffer_add_text(out, text);
}

void add_exact_cell(struct buffer *out, enum column_type type, int64_t cell)
{
    if (type == COLUMN_PERCENT)
        buffer_format(out, "%s%lld.%02lld", cell < 0 ? "-" : "", llabs(cell) / 100, llabs(cell) % 100);
    else if (type == COLUMN_REAL)
        add_real(out, cell_real(cell));
    else if (type == COLUMN_DATE)
        add_date(out, cell, true);
    else if (type == COLUMN_FLAG)
        buffer_add_text(out, cell ? "true" : "false");
    else
        buffer_add_integer(out, cell);
}

void add_microseconds(struct buffer *out, int64_t ns)
{
    if (ns < 0 && ns > -1000)
        buffer_add_char(out, '-');
    buffer_add_integer(out, ns / 1000);
    int rest = abs((int)(ns % 1000));
    char decimals[] = {'.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10), (char)('0' + rest % 10)};
    buffer_add(out, (struct bytes){decimals, !rest ? 0 : rest % 10 ? 4 : rest % 100 ? 3 : 2});
}

void add_weight(struct buffer *out, struct style style, enum weight_unit unit, int64_t weight)
{
    add_readable_cell(out, style,
                      unit == WEIGHT_NS      ? COLUMN_DURATION
                      : unit == WEIGHT_BYTES ? COLUMN_BYTES
                                             : COLUMN_COUNT,
                      weight);
}
