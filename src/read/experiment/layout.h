// Where things are in an experiment's folder, and its progress.xml. The layout is Android Runner's.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "base/strpool.h"
#include "base/vec.h"
#include "io/file.h"
#include "io/source.h"

#define RUNS_FILE "runs.csv"
#define RUNS_HEADER "run_id,position,device,subject,browser,repetition,status,profiler,metric,value"
#define SUBJECTS_FILE "subjects.csv"
#define PARAMETER_PREFIX "parameter_" // of its columns
#define CAUSES_FILE "causes.csv"
#define CAUSES_HEADER "baseline,subject,profiler,kind,name,baseline_ns,subject_ns,noise_ns"
#define PROGRESS_FILE "progress.xml"
#define EXPERIMENT_LOG_FILE "experiment.log"
#define LOG_WARNING "warning: " // starts such a message in it
#define DATA_FOLDER "data"

// Gives each subject the name of its folder. Start as `{.taken.heap = heap, .tries.heap = heap}`.
struct slugs {
    struct strpool taken;
    struct map tries; // by the id of a slug: how many other subjects have wanted it
};

// Lower case, with a '-' for each stretch of other than letters, digits and '_'. A slug that is taken gets "-2" and up.
const char *slugs_add(struct slugs *slugs, const char *subject);

struct name_list {
    const char **items;
    size_t count, capacity;
};

// The names of a folder's files, or of its folders, in natural order. One that cannot be listed has none.
struct name_list folder_names_in(struct heap *heap, struct file_ref folder, bool of_folders);
// The same, of a local folder.
struct name_list folder_names(struct heap *heap, const char *folder, bool of_folders);

// ---- progress.xml: which of an experiment's runs are done, and which are left

struct listed_run {
    int64_t id, repetition;
    const char *device, *subject;
    const char *browser; // "" if there is none
};

struct listed_runs {
    struct listed_run *items;
    size_t count, capacity;
};

struct progress_file {
    const struct file_system *system; // that holds the experiment's folder
    const char *config_hash;
    struct listed_runs done, left;
    // The rest is ours. Android Runner's files have version 0.
    int64_t version, seed;
    const char *config_path; // where the config was, or null
    const char *directory;   // the working directory, or null
    bool unclosed;           // what follows a subject's last run was not finished for the last one done
};

// Since version 2, more runs may be done than the file of a running or killed experiment says.
enum { PROGRESS_VERSION = 2 };

// All of it lives on the heap. The error does not name the file.
MUST_USE struct error *progress_file_read(struct heap *heap, struct file_ref file, struct progress_file *progress);
