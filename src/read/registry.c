#include "read/reader.h"

extern const struct reader rbperf_reader, perf_data_reader, perf_script_reader, folded_reader, pprof_reader;
extern const struct reader speedscope_reader, v8_reader, stackprof_reader;
extern const struct reader experiment_reader;
extern const struct reader rbperf_reader;
extern const struct reader esmf_stream_reader, esmf_text_reader;
extern const struct reader trace_event_reader;

// Tests that cannot be mistaken come first, and the weakest last.
static const struct reader *const readers[] = {
    &rbperf_reader,    &perf_data_reader, &esmf_stream_reader, &trace_event_reader, &speedscope_reader, &v8_reader,
    &stackprof_reader, &esmf_text_reader, &perf_script_reader, &folded_reader,      &pprof_reader,
    &rbperf_reader,
    &esmf_stream_reader,
    &experiment_reader,
    &trace_event_reader,
    &esmf_text_reader,
};

const struct reader *reader_at(size_t index) { return index < COUNT_OF(readers) ? readers[index] : NULL; }
