// What /proc says of a process. Any of it may be gone at any moment.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

enum { THREAD_NAME_SIZE = 32 };

// Opens the path below /proc for reading, or gives -1.
int proc_open(const char *format, ...) PRINTF_LIKE(1, 2);
// Reads the file as far as fits, ends it in NUL, and closes it. It may be -1. False if it gave nothing.
bool proc_read_once(int fd, char *text, size_t size);
// Appends all of the file, and closes it. Returns 0 or an errno value.
int proc_read_whole(int fd, struct buffer *text);

// A file of a thread that is read again and again. Keeping it open only saves time, so it is kept only while most of
// our descriptors are free. Start one zeroed.
struct proc_file {
    int fd;
    bool is_open;
};

// As proc_read_once, for /proc/PID/task/TID/NAME.
bool proc_file_read(struct proc_file *file, int pid, int tid, const char *name, char *text, size_t size);
void proc_file_close(struct proc_file *file);

struct proc_stat {
    char name[THREAD_NAME_SIZE];
    char state;
    int parent, thread_count, cpu;
    uint64_t mapped_bytes;
    uint64_t start_ticks; // which tell it from a later process with its id
    // Where its code and its stack lie, hashed. It changes at an exec, and is 0 if they are gone or hidden from us.
    uint64_t program;
};

bool proc_parse_stat(const char *text, struct proc_stat *stat);
// False if there is no such thread.
bool proc_read_stat(int pid, int tid, struct proc_stat *stat);
// By the stat of its first thread, which stays as a zombie if it ends before the others.
bool proc_is_alive(const struct proc_stat *first);
// The last number on a line of a thread's status file, such as "Tgid" or "NSpid"; or 0.
int proc_status_number(int pid, int tid, const char *key);

struct ids {
    int *items;
    size_t count, capacity;
};

// Replaces `ids` with the threads of a process; or, for 0, with all processes.
void proc_list(struct heap *heap, int pid, struct ids *ids);

// The id through which a process's memory and files are reached: its own or, once its first thread has ended, that of
// another thread.
int proc_live_thread(int pid);

struct mapping {
    uint64_t start, end, offset, inode;
    const char *path; // "" for anonymous memory
    bool writable, executable;
};

struct mappings {
    struct mapping *items; // in order of address
    size_t count, capacity;
};

// Returns 0 or an errno value. The paths are on the heap too.
int proc_maps(struct heap *heap, int pid, struct mappings *mappings);
// The mapping that holds the address, or null.
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
// The last part of its path.
struct bytes mapping_file_name(const struct mapping *mapping);
// Opens a regular file as the process sees it, which in a container is not as we do. Gives -1 if it cannot.
int proc_open_file(int pid, const char *path);
// Opens the file that is mapped, and no other that has since taken its name.
int proc_open_mapped(int pid, const struct mapping *mapping);

// The errors for a refusal to let us read or trace a process, and to open a perf event. They name the setting to
// change.
MUST_USE struct error *proc_refusal(int pid, int code);
MUST_USE struct error *proc_perf_refusal(int pid, int code);
// As proc_refusal, but it also knows that a thread can have only one tracer.
MUST_USE struct error *proc_trace_refusal(int pid, int tid, int code);
