// Where a redactor learns what is private: from this machine, from the inputs' paths, and from workers.
#pragma once

#include "discover/discovery.h"
#include "model/worker.h"
#include "pipeline/redact/redactor.h"

// The user, their home folder, the current folder and the host.
void redactor_add_this_machine(struct redactor *redactor);
// The folders of the inputs, and the users and hosts that their paths name.
void redactor_add_inputs(struct redactor *redactor, const struct discovery *discovery);
// Its host, and the users and hosts that its strings reveal.
void redactor_add_worker(struct redactor *redactor, const struct worker *worker);
