// The shortest decimal that reads back as the same double is found by trying 15, 16 and 17 digits. Doing so with printf
// and strtod costs microseconds a number, so nearly all numbers take an exact path in 128-bit integers, and only very
// large, small or long ones take that one.
#include "base/numbers.h"

#include "base/compiler.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// ---- Real numbers

typedef unsigned __int128 wide;

// Doubles tell apart all numbers of up to SURE_DIGITS, and ENOUGH_DIGITS tell apart all doubles.
enum { SURE_DIGITS = 15, ENOUGH_DIGITS = 17, MOST_DIGITS = 19, MOST_FIVES = 27, MANTISSA_BITS = 53 };

// digits * 10^exponent
struct decimal_number {
    uint64_t digits;
    int count, exponent;
    bool negative, cut; // `cut` if there were more digits than MOST_DIGITS
};

// mantissa * 2^exponent, with the mantissa's top bit set
struct binary_number {
    uint64_t mantissa;
    int exponent;
};

static struct decimal_number read_decimal(struct bytes text)
{
    struct decimal_number number = {.negative = text.data[0] == '-'};
    const char *at = text.data + number.negative, *end = text.data + text.size;
    for (bool fraction = false; at < end && (*at | 0x20) != 'e'; at++) {
        if (*at == '.') {
            fraction = true;
        } else if (number.count < MOST_DIGITS) {
            number.digits = number.digits * 10 + (uint64_t)(*at - '0');
            number.count += number.digits != 0;
            number.exponent -= fraction;
        } else {
            number.cut |= *at != '0';
            number.exponent += !fraction;
        }
    }
    int exponent = 0;
    for (const char *digit = at; digit < end; digit++)
        exponent = is_digit(*digit) && exponent < 100000000 ? exponent * 10 + (*digit - '0') : exponent;
    number.exponent += at < end && at[1] == '-' ? -exponent : exponent;
    return number;
}

static void drop_zeros(struct decimal_number *number)
{
    for (; number->digits && number->digits % 10 == 0; number->digits /= 10) {
        number->count--;
        number->exponent++;
    }
}

static uint64_t power_of_five(int exponent)
{
    uint64_t power = 1;
    for (uint64_t base = 5; exponent; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    return power;
}

static uint64_t power_of_ten(int exponent) { return power_of_five(exponent) << exponent; }

// value / 2^shift to the nearest, ties to even. `more` is whether the value was rounded down already.
static uint64_t shift_rounding(wide value, int shift, bool more)
{
    if (shift <= 0)
        return (uint64_t)(value << -shift);
    wide half = (wide)1 << (shift - 1), rest = value & (2 * half - 1);
    uint64_t result = (uint64_t)(value >> shift);
    return result + (rest > half || (rest == half && (more || result & 1)));
}

// The double nearest to digits / 10^places.
static struct binary_number nearest_binary(uint64_t digits, int places)
{
    uint64_t divisor = power_of_five(places);
    int raised = __builtin_clzll(digits) + 63 - __builtin_clzll(divisor); // so the quotient has 63 or 64 bits
    wide dividend = (wide)digits << raised;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    int dropped = 64 - __builtin_clzll(quotient) - MANTISSA_BITS;
    uint64_t mantissa = shift_rounding(quotient, dropped, (wide)quotient * divisor != dividend);
    int carry = (int)(mantissa >> MANTISSA_BITS);
    return (struct binary_number){mantissa >> carry, dropped + carry - raised - places};
}

static bool shorten_exactly(struct decimal_number *number)
{
    int magnitude = number->count + number->exponent;
    if (number->cut || number->exponent > 0 || -number->exponent > MOST_FIVES || magnitude > SURE_DIGITS + 1 ||
        ENOUGH_DIGITS - magnitude > MOST_FIVES)
        return false;
    struct binary_number value = nearest_binary(number->digits, -number->exponent);
    for (int count = magnitude > SURE_DIGITS ? magnitude : SURE_DIGITS; count <= ENOUGH_DIGITS; count++) {
        int places = count - magnitude;
        uint64_t digits = shift_rounding((wide)value.mantissa * power_of_five(places), -value.exponent - places, false);
        struct binary_number again = nearest_binary(digits, places);
        if (again.mantissa == value.mantissa && again.exponent == value.exponent) {
            count += (digits >= power_of_ten(count)) - (digits < power_of_ten(count - 1));
            *number = (struct decimal_number){digits, count, -places, number->negative, false};
            return true;
        }
    }
    return false;
}

static struct decimal_number shorten_by_printing(double value)
{
    char text[DECIMAL_MOST_BYTES];
    int count = isnormal(value) ? SURE_DIGITS : 1;
    do
        snprintf(text, sizeof text, "%.*e", count - 1, value);
    while (strtod(text, NULL) != value && count++ < ENOUGH_DIGITS);
    return read_decimal(bytes_of(text));
}

static char *write_digits(char *out, uint64_t digits, int count)
{
    for (int i = count; i-- > 0; digits /= 10)
        out[i] = (char)('0' + digits % 10);
    return out + count;
}

static size_t write_decimal(struct decimal_number number, char *out)
{
    drop_zeros(&number);
    char *at = out, digits[MOST_DIGITS + 1];
    int whole = number.digits ? number.count + number.exponent : 0;
    bool scientific = whole < -3 || whole > 16;
    int before = scientific ? 1 : whole;
    write_digits(digits, number.digits, number.count);
    if (number.negative)
        *at++ = '-';
    for (int i = before > 0 ? 0 : before - 1; i < number.count || (i <= before && !scientific); i++) {
        if (i == before)
            *at++ = '.';
        *at++ = (char)(i >= 0 && i < number.count ? digits[i] : '0');
    }
    if (scientific) {
        *at++ = 'e';
        *at++ = whole > 0 ? '+' : '-';
        at = write_digits(at, (uint64_t)abs(whole - 1), abs(whole - 1) < 100 ? 2 : 3);
    }
    return (size_t)(at - out);
}

size_t decimal_spell(double value, char *out) { return write_decimal(shorten_by_printing(value), out); }

size_t decimal_respell(struct bytes literal, char *out)
{
    struct decimal_number number = read_decimal(literal);
    drop_zeros(&number);
    bool is_shortest = !number.cut && number.count <= SURE_DIGITS && abs(number.exponent) < 280;
    if (is_shortest || shorten_exactly(&number))
        return write_decimal(number, out);
    double value = strtod(literal.data, NULL); // what follows a JSON number cannot continue it
    return isfinite(value) ? decimal_spell(value, out) : 0;
}

// ---- Amounts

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
