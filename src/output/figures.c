#include "output/figures.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void add_three_digits(struct buffer *out, double value, const char *unit)
{
    buffer_format(out, "%.*f%s%s", fabs(value) < 9.995 ? 2 : fabs(value) < 99.95, value, *unit ? " " : "", unit);
}

// Each unit is a thousand of the one before.
static void add_scaled(struct buffer *out, int64_t amount, const char *const *units, size_t count)
{
    double value = (double)amount;
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < count; unit++)
        value /= 1000;
    if (unit)
        add_three_digits(out, value, units[unit]);
    else
        buffer_format(out, "%lld%s%s", (long long)amount, *units[0] ? " " : "", units[0]);
}

void add_duration(struct buffer *out, struct style style, int64_t ns)
{
    const char *const units[] = {"ns", style_pick(style, "µs", "us"), "ms", "s"};
    double seconds = (double)ns / 1e9;
    if (!ns)
        buffer_add_char(out, '0');
    else if (fabs(seconds) < 999.5)
        add_scaled(out, ns, units, COUNT_OF(units));
    else if (fabs(seconds) < 2 * 3600)
        add_three_digits(out, seconds / 60, "min");
    else
        add_three_digits(out, seconds / 3600, "h");
}

void add_size(struct buffer *out, int64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    add_scaled(out, bytes, units, COUNT_OF(units));
}

void add_rough_count(struct buffer *out, int64_t count)
{
    static const char *const units[] = {"", "k", "M", "G", "T"};
    if (count < 100000)
        add_count(out, count);
    else
        add_scaled(out, count, units, COUNT_OF(units));
}

void add_count(struct buffer *out, int64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%lld", (long long)count);
    for (int i = 0; i < size; i++) {
        buffer_add_char(out, digits[i]);
        buffer_repeat(out, ",", is_digit(digits[i]) && i + 1 < size && (size - i) % 3 == 1);
    }
}

void add_counted(struct buffer *out, int64_t count, const char *noun)
{
    add_count(out, count);
    buffer_format(out, " %s%s", noun, count == 1 ? "" : "s");
}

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
