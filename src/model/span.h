// Spans, and the roles that readers give them. Analyses see roles, never a format or a framework's names.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum role {
    ROLE_NONE,
    ROLE_OP,         // an operator, or a label around some
    ROLE_STEP,       // an op that marks a training step
    ROLE_LOADER,     // an op that waits for input data
    ROLE_COLLECTIVE, // an op that exchanges data between workers
    ROLE_CALL,       // a call to a device's runtime or driver
    ROLE_KERNEL,     // computation on a device
    ROLE_COMM_KERNEL,
    ROLE_MEMCPY,
    ROLE_MEMSET,
    ROLE_SYNC,  // a wait, drawn on a device's stream
    ROLE_FRAME, // a Python function or module
    ROLE_COUNT
};

// Sets of roles.
#define ROLES(role) (1U << (role))
#define ROLES_OPS (ROLES(ROLE_OP) | ROLES(ROLE_STEP) | ROLES(ROLE_LOADER) | ROLES(ROLE_COLLECTIVE))
#define ROLES_KERNELS (ROLES(ROLE_KERNEL) | ROLES(ROLE_COMM_KERNEL))
#define ROLES_DEVICE (ROLES_KERNELS | ROLES(ROLE_MEMCPY) | ROLES(ROLE_MEMSET))
#define ROLES_WORK (ROLES_OPS | ROLES(ROLE_CALL) | ROLES_DEVICE)
#define ROLES_ALL (ROLES(ROLE_COUNT) - 1)

_Static_assert(ROLE_COUNT < 32, "a set of roles is an unsigned int");

// Both ends are nearer to zero than 2^62, so any difference of two times fits.
struct span {
    int64_t start_ns, end_ns;
    uint32_t name;          // in the worker's strings
    uint32_t attrs;         // see attr.h; 0 for none
    uint32_t link;          // joins a call to what it launched (links.h); 0 for none
    uint32_t category : 24; // in the worker's categories
    uint32_t role : 8;
};

enum { MOST_CATEGORIES = 1 << 24 };
#define NO_SPAN UINT32_MAX

struct span_ref {
    uint32_t track, index; // the index is NO_SPAN for none
};

static inline int64_t span_length(const struct span *span) { return span->end_ns - span->start_ns; }
static inline bool span_is(const struct span *span, unsigned roles) { return roles >> span->role & 1; }

// For an `outer` that sorts before `inner`.
static inline bool span_contains(const struct span *outer, const struct span *inner)
{
    return (inner->start_ns < outer->end_ns) & (inner->end_ns <= outer->end_ns);
}
