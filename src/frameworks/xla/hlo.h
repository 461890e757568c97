// What can be told from the names and texts that XLA gives its ops, without the compiled program.
#pragma once

#include "base/bytes.h"

#include <stdint.h>

// "jit_f" for "jit_f(123)".
struct bytes hlo_module_name(struct bytes span_name);
// For an op whose category is not stated: "dot" for "dot.3", and "fusion" for every kind of fusion.
struct bytes hlo_guess_category(struct bytes op);
// Whether ops of this category only enclose others.
bool hlo_is_control_flow(struct bytes category);
bool hlo_is_collective(struct bytes category);
// The summed size of the operands in an instruction such as "%x = f32[8]{0} add(f32[8]{0} %a, f32[8]{0} %b)".
// 0 if the text does not give their shapes.
int64_t hlo_operand_bytes(struct bytes instruction);
