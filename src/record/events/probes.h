// Places in a process's code at which a thread is to stop: a function, or the sites of a USDT probe.
//
// No code is patched. Each thread gets a hardware breakpoint as a perf event, which sends it PROBE_SIGNAL, and that
// stops it for its tracer. The events end with us, and the signal is one that is ignored by default.
#pragma once

#include "record/native/object.h"

#include <signal.h>

#define PROBE_SIGNAL SIGURG

struct probe_site {
    uint64_t address;
    uint64_t semaphore; // the code passes the site only while this counter is not 0; or 0
    bool is_raised;     // we made it 1
    const char *path;
    uint64_t file_offset;
};

struct probe_sites {
    struct probe_site *items; // on the objects' heap
    size_t count, capacity;
};

// "[PROVIDER:]NAME" for ON_USDT, and "LIB:SYMBOL" for ON_UPROBE.
MUST_USE struct error *probes_check(enum stack_trigger trigger, const char *probe);
// Adds the probe's sites in what the process has mapped now. If there are none, the error says what there is instead.
MUST_USE struct error *probes_find(struct objects *objects, int pid, enum stack_trigger trigger, const char *probe,
                                   struct probe_sites *sites);
// Adds the function that the dynamic linker calls whenever it has loaded libraries, if there is one.
void probes_find_loader(struct objects *objects, int pid, struct probe_sites *sites);

void probes_raise(int pid, struct probe_sites *sites);
void probes_lower(int pid, const struct probe_sites *sites);

// Adds a descriptor for each site. A CPU has four breakpoints; more sites take the kernel's uprobes, and privileges.
MUST_USE struct error *probes_arm(struct heap *heap, int pid, int tid, const struct probe_sites *sites,
                                  struct ids *fds);
// Closes them, and returns how often they were hit.
int64_t probes_disarm(struct heap *heap, struct ids *fds);
