// What this process may use of the machine.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The CPUs that its affinity and control groups allow; at most 16 outside a batch job, as login nodes are shared.
size_t machine_default_threads(void);
// The least of physical memory and its control groups' limits. A process that passes it is killed.
size_t machine_memory_bytes(void);
// The lesser of `ulimit -v` and `ulimit -d`, or SIZE_MAX. Past it allocations fail, and the process lives on.
size_t machine_address_space_bytes(void);
// How many more files can be open at once, up to `wanted`. If that is too few, it raises the soft limit as far as
// needed.
size_t machine_free_descriptors(size_t wanted);
// `ulimit -u`, which counts the threads of all the user's processes; or SIZE_MAX.
size_t machine_thread_limit(void);
// Tunes malloc to the address space. Call it before any thread starts.
void machine_tune_allocator(void);
// The peak resident size of this program alone, without that of the one it replaced; 0 if that is not known.
size_t machine_own_peak_bytes(void);
// Of any process; 0 if that is not known.
size_t machine_resident_bytes(int64_t pid);
// $TMPDIR, or /tmp.
const char *machine_temporary_folder(void);
// Starts a detached thread with a small stack, which takes no signals. False if none can be had.
bool machine_start_background_thread(void *(*run)(void *unused));
// A clock for measuring elapsed time.
int64_t machine_now_ns(void);

struct cgroup_limits {
    size_t cpus, memory_bytes; // SIZE_MAX where there is no limit
};

// Reads the limits of the groups that the file `membership` lists, and of their ancestors, below the folder `mount`.
struct cgroup_limits machine_cgroup_limits(const char *membership, const char *mount);
