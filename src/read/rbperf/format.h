// The layout of rbperf's files, for their reader and their writers. docs/formats/rbperf.md describes it.
#pragma once

#define RBPERF_MAGIC "rbperf" // then the storage, as two bytes, the low one first
enum rbperf_storage { RBPERF_STREAMING, RBPERF_COMPACT };
enum { RBPERF_START_BYTES = 8, RBPERF_LENGTH_BYTES = 4 };

// Of the fields that are ours, which rbperf passes over.
enum { RBPERF_EXTENSION_VERSION = 1 };

// Field numbers, by message.
enum {
    RBPERF_PROFILE_TYPE = 1,
    RBPERF_PROFILE_CREATED = 4,
    RBPERF_PROFILE_HOST = 5,
    RBPERF_PROFILE_KERNEL = 6,
    RBPERF_PROFILE_VERSION = 7,
    RBPERF_PROFILE_SAMPLE = 8,
    RBPERF_PROFILE_STRING = 9,
    RBPERF_PROFILE_EXTENSION = 100, // ours, from here on
    RBPERF_PROFILE_PERIOD = 101,
    RBPERF_PROFILE_EVENT = 102,
    RBPERF_PROFILE_LOST = 103, // a fixed64, so that a recorder can raise it in place
};
enum { RBPERF_STRING_KEY = 1, RBPERF_STRING_TEXT = 2 };
enum {
    RBPERF_SAMPLE_TIME = 1,
    RBPERF_SAMPLE_TID = 2,
    RBPERF_SAMPLE_CPU = 3,
    RBPERF_SAMPLE_PID = 4,
    RBPERF_SAMPLE_COMM = 5,
    RBPERF_SAMPLE_INCOMPLETE = 6,
    RBPERF_SAMPLE_FRAME = 7,
    RBPERF_SAMPLE_KEYED_FRAME = 8,
};
enum { RBPERF_FRAME_PATH = 1, RBPERF_FRAME_METHOD = 2, RBPERF_FRAME_LINE = 3 };
