// The tables of builds: from a compiler's trace of each file, and from the build tool's log of its steps.
#pragma once

#include "analyze/analysis.h"
#include "analyze/curve.h"

#define COMPILATIONS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(files, COUNT, SUM, "How many files were compiled: 1, unless rows are merged.") \
    X(total_ns, DURATION, SUM, "The total compile time.") \
    X(frontend_ns, DURATION, SUM, "The time in the front end: parsing and instantiating templates.") \
    X(backend_ns, DURATION, SUM, "The time in the back end: optimising and generating machine code.") \
    X(headers_ns, DURATION, SUM, "The time in headers, with the templates that they instantiate.") \
    X(templates_ns, DURATION, SUM, "The time in instantiating templates, outside headers.")

#define HEADERS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(name, TEXT, KEY, "The header's path.") \
    X(files, COUNT, SUM, "How many compiled files include it, directly or not.") \
    X(total_ns, DURATION, SUM, "Its time, including the headers that it was the first to include.") \
    X(self_ns, DURATION, SUM, "Its time without the headers that it includes.") \
    X(library, FLAG, MAX, "Whether it is a system or third-party header, judged by its path.") \
    X(charged_ns, DURATION, SUM, \
      "Its self time, except that a library header that the project includes is also charged for all that it " \
      "includes. The rows add up to the time in headers.")

#define INCLUDE_CHAINS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "The headers, starting with the one that the source file includes, joined by `;`.") \
    X(files, COUNT, SUM, "How many compiled files have this chain.") \
    X(total_ns, DURATION, SUM, "The time of the chain's last header, with all that it includes.") \
    X(self_ns, DURATION, SUM, "`total_ns` without the longer chains that start with this one.") \
    X(max_ns, DURATION, MAX, "The chain's highest time in any one compiled file.") \
    X(max_worker, TEXT, WITH_PREVIOUS, "The file in which it took `max_ns`.")

#define COMPILED_COLUMNS(X, name_help) \
    RUN_COLUMN(X) \
    X(name, TEXT, KEY, name_help) \
    X(files, COUNT, SUM, "How many compiled files have it.") \
    X(calls, COUNT, SUM, "How often the compiler worked on it.") \
    X(total_ns, DURATION, SUM, "Its total time. Recursion counts once.") \
    X(self_ns, DURATION, SUM, "Its time without the other rows of this table that it triggered.") \
    X(root_ns, DURATION, SUM, "Its time where no other row of this table triggered it, outside headers.")

#define BUILD_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(length_ns, DURATION, MAX, "From the first step's start to the last one's end.") \
    X(steps, COUNT, SUM, "How many build steps (commands) ran.") \
    X(work_ns, DURATION, SUM, "The total time of all steps.") \
    X(mean_jobs, REAL, MAX, "The mean number of steps running at once: `work_ns` divided by `length_ns`.") \
    X(max_jobs, COUNT, MAX, "The most steps that ran at once.") \
    X(alone_ns, DURATION, SUM, "The time in which only one step ran.")

#define BUILD_STEPS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The command's first output.") \
    X(start_ns, TIME, MIN, "When it started.") \
    X(total_ns, DURATION, SUM, "Its duration.") \
    X(alone_ns, DURATION, SUM, "The part of its duration in which no other step ran.") \
    X(weighted_ns, DURATION, SUM, "Its part of the build's length: each instant is divided among the steps that run.") \
    X(chain, NUMBER, SAME, \
      "Its place, from 1, in the chain of steps that set the build's length. Null if it is not in the chain.")

#define BUILD_CURVE_COLUMNS(X) \
    CURVE_COLUMNS(X) \
    BUCKET_COLUMN(X) \
    X(mean_jobs, REAL, MAX, "The mean number of steps running at once in the bucket.") \
    X(max_jobs, COUNT, MAX, "The most steps that ran at once in the bucket.")

struct compilations_row {
    COMPILATIONS_COLUMNS(ROW_FIELD)
};

struct headers_row {
    HEADERS_COLUMNS(ROW_FIELD)
};

struct include_chains_row {
    INCLUDE_CHAINS_COLUMNS(ROW_FIELD)
};

// Of `templates`, `template_families` and `compiled_functions`.
struct compiled_row {
    COMPILED_COLUMNS(ROW_FIELD, "")
};

struct build_row {
    BUILD_COLUMNS(ROW_FIELD)
};

struct build_steps_row {
    BUILD_STEPS_COLUMNS(ROW_FIELD)
};

struct build_curve_row {
    BUILD_CURVE_COLUMNS(ROW_FIELD)
};

extern const struct analysis compilations_analysis, headers_analysis, include_chains_analysis, templates_analysis,
    template_families_analysis, compiled_functions_analysis, build_analysis, build_steps_analysis, build_curve_analysis;

// The last header of a path of `include_chains`; empty for 0.
static inline struct bytes chain_last(const struct table *chains, uint32_t path)
{
    return path ? table_text(chains, pathtree_node(&chains->paths, path).name) : BYTES("");
}

// Such as "common.h > logging.h > <regex>". The middle of a long one is left out.
const char *say_chain(struct heap *heap, const struct table *chains, uint32_t path);
