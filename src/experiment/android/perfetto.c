// The profiler `perfetto`: a system trace of each run.
#include "base/machine.h"
#include "base/text.h"
#include "experiment/android/platform.h"
#include "experiment/android/replies.h"
#include "experiment/core/wait.h"

#define CONFIG_ON_DEVICE "/data/local/tmp/tracelode.perfetto_config"
#define TRACE_ON_DEVICE "/data/misc/perfetto-traces/tracelode.perfetto_trace"

struct perfetto_state {
    const char *config_file;
    bool is_text, has_files;
    long long pid; // 0 unless it is running
};

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    struct perfetto_state *state = profiler->state;
    section_require(parameters, "config_file");
    state->config_file = section_file(parameters, "config_file");
    state->is_text = section_choice(parameters, "config_file_format", (const char *[]){"text", "binary", NULL}, 0) == 0;
}

// The last line that is a number; 0 if there is none.
static long long pid_in(struct bytes text)
{
    int64_t pid = 0, number;
    for (struct bytes line; bytes_split(&text, '\n', &line);)
        if (text_to_integer(bytes_trim(line), &number) && number > 1)
            pid = number;
    return pid;
}

static struct error *start(struct profiler *profiler, struct trial *trial)
{
    struct perfetto_state *state = profiler->state;
    struct bytes text;
    state->has_files = true;
    struct error *err = adb_transfer(trial->target, &trial->heap,
                                     (const char *[]){"push", state->config_file, CONFIG_ON_DEVICE, NULL}, NULL);
    // SELinux lets perfetto read its standard input, but not that folder.
    if (err || (err = adb_must(trial->target, &trial->heap, &text,
                               "cat " CONFIG_ON_DEVICE " | perfetto --background%s -c - -o " TRACE_ON_DEVICE,
                               state->is_text ? " --txt" : "")))
        return err;
    // Android 9's does not print it.
    if (!pid_in(text) && (err = adb_must(trial->target, &trial->heap, &text, "pidof perfetto")))
        return err;
    if (!(state->pid = pid_in(text)))
        return error_new("%s: cannot tell which process is perfetto", trial->target->config->name);
    return NULL;
}

// The trace is not whole until the process has gone.
static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    struct perfetto_state *state = profiler->state;
    if (!state->pid)
        return NULL;
    struct adb_reply reply; // with a duration in its config it may have ended already
    struct error *err = adb_shell(trial->target, &trial->heap, &reply, "kill %lld", state->pid);
    int64_t deadline_ns = machine_now_ns() + trial->experiment->config.android->adb_timeout_ns;
    while (!err && !(err = adb_shell(trial->target, &trial->heap, &reply, "test -d /proc/%lld", state->pid)) &&
           !reply.status)
        err = machine_now_ns() < deadline_ns ? experiment_sleep(trial->experiment, SECOND_NS / 10, 0)
                                             : error_new("%s: perfetto does not end", trial->target->config->name);
    state->pid = 0;
    return err;
}

static struct error *remove_files(struct profiler *profiler, struct trial *trial)
{
    struct perfetto_state *state = profiler->state;
    if (!state->has_files)
        return NULL;
    state->has_files = false;
    return adb_must(trial->target, &trial->heap, NULL, "rm -f " CONFIG_ON_DEVICE " " TRACE_ON_DEVICE);
}

// An experiment that was killed has left its perfetto running. Ours is the one that writes our file.
static struct error *load(struct profiler *profiler, struct trial *trial)
{
    if (!trial->experiment->journal.is_resumed)
        return NULL;
    struct perfetto_state *state = profiler->state;
    struct adb_reply listing, line;
    struct error *err = adb_shell(trial->target, &trial->heap, &listing, "pidof perfetto");
    for (struct bytes word; !err && take_word(&listing.text, &word) && pid_in(word);) {
        err = adb_shell(trial->target, &trial->heap, &line, "cat /proc/%lld/cmdline", pid_in(word));
        state->pid = !err && bytes_find(line.text, TRACE_ON_DEVICE) ? pid_in(word) : 0;
        err = err ? err : stop(profiler, trial);
    }
    return err;
}

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    struct error *err = adb_copy_out(trial->target, &trial->heap, TRACE_ON_DEVICE,
                                     profiler_file(profiler, trial, "", "perfetto_trace"));
    return err ? err : remove_files(profiler, trial);
}

const struct profiler_type perfetto_profiler = {
    .name = "perfetto",
    .state_bytes = sizeof(struct perfetto_state),
    .configure = configure,
    .on = {[STEP_LOAD] = load,
           [STEP_START] = start,
           [STEP_STOP] = stop,
           [STEP_COLLECT] = collect,
           [STEP_UNLOAD] = remove_files},
};
