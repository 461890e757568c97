// Redacts the arguments of many events. Most differ from earlier ones only in their numbers, and are not searched
// again.
#pragma once

#include "pipeline/redact/redactor.h"

// What redaction makes of all the arguments that have one outline.
struct outcome {
    enum { OUTCOME_SAME, OUTCOME_OUTLINE, OUTCOME_VARIES } kind;
    struct bytes outline; // of what is left, for OUTCOME_OUTLINE
};

// It belongs to one thread, and lives on its heap. Start with arguments_redactor_of.
struct arguments_redactor {
    const struct redactor *redactor;
    struct removals *removals;    // may be null
    struct strpool outlines;      // of the arguments that were met: their text without their numbers
    VEC(struct outcome) outcomes; // by outline, less 1
    struct buffer outline, out;
};

struct arguments_redactor arguments_redactor_of(const struct redactor *redactor, struct removals *removals,
                                                struct heap *heap);
// As redact(). The result holds until the next call.
struct bytes redact_arguments(struct arguments_redactor *arguments, struct bytes json);
