// What every unit test includes.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include "random.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)
