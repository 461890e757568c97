#include "base/units.h"

#include <math.h>
#include <stdio.h>

void add_three_digits(struct buffer *out, double value, const char *unit)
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

void add_time(struct buffer *out, int64_t ns, bool unicode)
{
    const char *const units[] = {"ns", unicode ? "µs" : "us", "ms", "s"};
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
