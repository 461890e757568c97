// Integer arithmetic that input cannot overflow.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Stands for "not known" wherever a figure is an int64_t. No saturating operation yields it.
#define UNKNOWN INT64_MIN

static inline int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
// For baseline x86-64 the builtin is a call.
static inline unsigned count_ones(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

static inline int compare_i64(int64_t a, int64_t b) { return (a > b) - (a < b); }

static inline int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum) || sum == UNKNOWN)
        return b > 0 ? INT64_MAX : -INT64_MAX;
    return sum;
}

static inline int64_t multiply_saturating(int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product) || product == UNKNOWN)
        return (a < 0) == (b < 0) ? INT64_MAX : -INT64_MAX;
    return product;
}

static inline void accumulate(int64_t *sum, int64_t value) { *sum = add_saturating(*sum, value); }
