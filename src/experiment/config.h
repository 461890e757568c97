// An experiment's config, checked. docs/experiments/config.md has the keys.
#pragma once

#include "experiment/section.h"
#include "experiment/words.h"

enum experiment_type { TYPE_NATIVE, TYPE_WEB, TYPE_PLUGINTEST, TYPE_LOCAL, TYPE_HOOKS_ONLY };
enum run_order { ORDER_SEQUENTIAL, ORDER_RANDOM, ORDER_BLOCKS };
extern const char *const run_order_names[];

enum hook {
    HOOK_BEFORE_EXPERIMENT,
    HOOK_BEFORE_RUN,
    HOOK_AFTER_LAUNCH,
    HOOK_INTERACTION,
    HOOK_BEFORE_CLOSE,
    HOOK_AFTER_RUN,
    HOOK_AFTER_EXPERIMENT,
    HOOK_COUNT,
};
extern const char *const hook_names[];

enum { MOST_RUNS = 1000000 };

struct script {
    const char *path;
    int64_t timeout_ns;       // 0 for none
    const char *logcat_regex; // may be null
};

struct device_config {
    const char *name, *serial;
    int64_t logcat_kb;
    const char *charging_file, *charging_off; // both null unless root switches charging off
    json_t *location_needs;                   // package to list of section; may be null
};

struct browser {
    const char *name, *package, *activity, *activity_since_13;
};

// Commands are argument vectors that end in null, and may themselves be null.
struct subject {
    const char *name, *slug;
    const char *package, *package_file; // of an app; the file is null if it is installed already
    const char *const *command, *const *setup, *const *prepare, *const *cleanup;
    const char *const *environment; // "NAME=value"
    const char *const *parameters;  // a name and its value, in turn
    // The words that may name a file or a URL: of the command, `prepare` and the environment; and of `setup`.
    struct word_list mentions, setup_mentions;
};

enum stop_kind { STOP_NEVER, STOP_ON_LOGCAT, STOP_ON_CALL, STOP_ON_POST };

struct config {
    struct checker checker; // its first folder is the config's
    json_t *root;
    struct bytes text;
    const char *path; // absolute

    enum experiment_type type;
    enum run_order order;
    int64_t seed;          // or UNKNOWN
    int64_t repetitions;   // the least, if there is a `least_time_ns`
    int64_t least_time_ns; // for each subject, or 0
    int64_t duration_ns, pause_ns;
    VEC(struct device_config) devices;
    VEC(struct subject) subjects;
    VEC(const struct browser *) browsers; // one null, unless it is a web experiment
    VEC(struct script) scripts[HOOK_COUNT];
    VEC(struct profiler *) profilers;
    const char *python;
    struct {
        enum stop_kind kind;
        const char *regex; // POSIX extended
        const char *host;
        int port;
        VEC(const char *) origins; // of the web pages that may post; "*" is any
    } stop;

    // Android
    const char *adb;
    int64_t adb_timeout_ns;
    bool clear_data, reset_adb;
    const char *const *usb_off, *const *usb_on;

    // Local
    const char *directory;
    int64_t warmup_count, timeout_ns;
    int64_t setup_timeout_ns; // of setup, prepare and cleanup
    bool ignore_failure, show_output;
};

// Set `checker`, `text` and `path` first. Touches no device, and runs no script. The warnings are the checker's.
MUST_USE struct error *config_parse(struct config *config);
void config_deinit(struct config *config);

// ---- For the parts of config_parse

void config_parse_android(struct config *config, struct section *top);
void config_parse_local(struct config *config, struct section *top);
// Call it once the subjects are known.
void config_parse_origins(struct config *config, struct section *post_request);
void config_parse_profilers(struct config *config, struct section *top);
// A list of words as it is, and a line as an argument of the shell. Null if the key is absent.
const char *const *section_command(struct section *section, const char *key);
// A program by its name, or by a path that is looked for as files are.
const char *section_program(struct section *section, const char *key, const char *fallback);
