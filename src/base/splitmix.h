// SplitMix64: seeded random numbers that are the same on every machine, and easy to reproduce in any language.
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t splitmix_next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static inline void splitmix_shuffle(uint64_t *state, uint32_t *items, size_t count)
{
    for (; count > 1; count--) {
        size_t other = splitmix_next(state) % count;
        uint32_t held = items[count - 1];
        items[count - 1] = items[other];
        items[other] = held;
    }
}
