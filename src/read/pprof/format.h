// The field numbers of pprof's messages, for their reader and their writer.
#pragma once

enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME = 9,
    PPROF_DURATION = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_DEFAULT_SAMPLE_TYPE = 14,
};
enum { PPROF_TYPE_NAME = 1, PPROF_TYPE_UNIT = 2 };
enum { PPROF_SAMPLE_LOCATION = 1, PPROF_SAMPLE_VALUE = 2, PPROF_SAMPLE_LABEL = 3 };
enum { PPROF_LABEL_KEY = 1, PPROF_LABEL_TEXT = 2, PPROF_LABEL_NUMBER = 3 };
enum { PPROF_ID = 1 }; // of a mapping, a location and a function
enum { PPROF_MAPPING_FILE = 5 };
enum { PPROF_LOCATION_MAPPING = 2, PPROF_LOCATION_LINE = 4 };
enum { PPROF_LINE_FUNCTION = 1, PPROF_LINE_NUMBER = 2 };
enum { PPROF_FUNCTION_NAME = 2, PPROF_FUNCTION_SYSTEM_NAME = 3, PPROF_FUNCTION_FILE = 4 };
