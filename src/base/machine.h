// What this process may use of the machine.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The CPUs that its affinity and control groups allow; at most 16 outside a batch job, as login nodes are shared.
size_t machine_default_threads(void);
// The least of physical memory, its control groups' limits and its resource limits.
size_t machine_memory_bytes(void);
// The peak resident size of this program alone, without that of the one it replaced; 0 if that is not known.
size_t machine_own_peak_bytes(void);
// A clock for measuring elapsed time.
int64_t machine_now_ns(void);

struct cgroup_limits {
    size_t cpus, memory_bytes; // SIZE_MAX where there is no limit
};

// Reads the limits of the groups that the file `membership` lists, and of their ancestors, below the folder `mount`.
struct cgroup_limits machine_cgroup_limits(const char *membership, const char *mount);
