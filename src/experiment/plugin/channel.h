// A program that answers each line of JSON with one: a plugin, or the host of Python scripts.
// docs/experiments/plugins.md defines the protocol.
#pragma once

#include "base/child.h"
#include "experiment/experiment.h"

enum { PROTOCOL_VERSION = 1 };

// Start one zeroed.
struct channel {
    struct experiment *experiment;
    struct child child;
    struct buffer input;
    int64_t timeout_ns; // for each reply; 0 for none
    bool can_cancel;    // it takes "cancel" as the order to answer at once
    bool owes_reply;    // to a call that was given up
};

// Starts the program, or with a null `argv` the Python host, and greets it. It takes over `hello`, and adds to it.
MUST_USE struct error *channel_open(struct channel *channel, struct experiment *experiment, const char *const *argv,
                                    json_t *hello);
// Lets the program end, and ends it if it does not.
void channel_close(struct channel *channel);

// It takes over the request. `until` is as in struct wait_terms. The caller releases the reply; one with "error" fails.
MUST_USE struct error *channel_call(struct channel *channel, json_t *request, unsigned until, json_t **reply);
// A request with what there is of the trial's device, run, app and browser.
json_t *request_about(const char *call, struct trial *trial);
// Takes the numbers in the reply's "metrics".
MUST_USE struct error *reply_take_metrics(const json_t *reply, struct readings *readings);
