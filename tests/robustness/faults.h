// Stands in for the C library's allocation, open, read and write, in the program and in its libraries, and makes
// chosen calls fail. It passes the others on to AddressSanitizer.
#pragma once

#include <stdbool.h>

enum call_kind { CALL_NONE, CALL_ALLOCATE, CALL_OPEN, CALL_READ, CALL_WRITE };

struct fault_plan {
    enum call_kind kind;
    int code;   // the errno. After EINTR, the next call does only half of its work
    bool lasts; // every later call fails too
    long first; // from 1; 0 only counts the calls
};

// Writes to standard error never fail.
void faults_start(struct fault_plan next);
// Returns how many calls of the kind there were.
long faults_stop(void);
