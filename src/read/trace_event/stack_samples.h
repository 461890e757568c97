// The stack samples inside Trace Event JSON: V8's profiles, as DevTools and Node save them, and the format's own
// "samples" and "stackFrames". Private to this folder.
//
// Samples may come before the frames that they refer to, so all are gathered first. It belongs to one thread at a time.
#pragma once

#include "io/json/cursor.h"
#include "read/v8/nodes.h"

struct stack_samples {
    struct worker *worker;
    struct heap *heap;
    const struct json_scanner *scanner;
    struct buffer text;

    VEC(struct v8_profile) profiles;
    struct map profiles_by_id; // places, from 1

    struct v8_nodes frames; // the members of "stackFrames"; a node's id is that of its key in `frame_keys`
    struct strpool frame_keys;
    VEC(struct listed_sample) listed;
};

// `heap` is for what is needed only until they are finished.
void stack_samples_init(struct stack_samples *samples, struct worker *worker, struct heap *heap,
                        const struct json_scanner *scanner);
// An event of the phase P, or the instant "CpuProfile". Give them in file order.
void stack_samples_add_event(struct stack_samples *samples, const struct json_token *event, uint64_t offset);
// A member of "stackFrames".
void stack_samples_add_frame(struct stack_samples *samples, const struct json_token *key,
                             const struct json_token *frame);
// An element of "samples".
void stack_samples_add_sample(struct stack_samples *samples, const struct json_token *sample, uint64_t offset);
// Adds them to the worker, once its tracks have their names.
void stack_samples_finish(struct stack_samples *samples);
