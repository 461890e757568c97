// Puts the values of parameters in place of {name}. Braces around anything but a parameter's name are left as they are.
//
// `parameters` has a name and its value in turn, and ends in null.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// {name:raw} asks for the value to be read as shell code.
#define RAW_SUFFIX ":raw"

// For text that no shell reads.
const char *parameters_fill_text(struct heap *heap, const char *const *parameters, const char *text);
// For a command's words, which end in null. In the code that follows `sh -c`, a value stays one piece of literal text
// whatever quotes surround it. It fails if a value with special characters stands where that is impossible.
MUST_USE struct error *parameters_fill_command(struct heap *heap, const char *const *parameters,
                                               const char *const *words, const char *const **filled);
