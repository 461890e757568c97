// A perf.data, which holds addresses rather than names. The user's own `perf script` knows how to look them up.
#include "read/perf/conversions.h"
#include "read/perf/run.h"
#include "read/perf/script.h"

static const char advice[] = "Run `perf script -i FILE > out.perf` where it was recorded, and give that to tracelode";

static bool sniff(struct probe *probe)
{
    if (!bytes_starts(probe->head, "PERFILE2") && !bytes_starts(probe->head, "2ELIFREP"))
        return false;
    // perf keeps the recording before the last under this name; adding the two would mix runs.
    if (probe->given || !bytes_ends(bytes_of(probe->name), ".old"))
        probe_add_candidate(probe);
    return true;
}

// perf needs a local file that is not compressed.
static struct error *check_plain(const struct input_file *input)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, input->file, SOURCE_BINARY);
    if (err || (!source.compression && file_local_path(input->file)))
        return err;
    return error_new("it is a perf.data, which perf reads only as a plain file. %s", advice);
}

static struct error *verdict(struct worker *worker, int status, struct bytes complaints)
{
    struct bytes first_line = BYTES("");
    complaints = bytes_trim(complaints);
    bytes_split(&complaints, '\n', &first_line);
    if (!status)
        return NULL;
    const char *reason =
        heap_format(&worker->heap, "`perf script` ended with status %d: %.*s", status, BYTES_ARG(first_line));
    if (!worker_has_data(worker))
        return error_new("%s. %s", reason, advice);
    worker_notice(worker, NOTICE_input_damaged, 1, UNKNOWN, reason);
    return NULL;
}

static struct error *read_data(const struct input_file *input, const struct read_options *options,
                               struct worker *worker)
{
    CLEANUP(perf_run_deinit) struct perf_run run = {0};
    struct error *err = check_plain(input);
    if (err)
        return err;
    if ((err = perf_run_start(&run, &worker->heap, file_local_path(input->file)))) {
        struct error *told = error_new("it is a perf.data, which takes perf to read (%s). %s", err->message, advice);
        error_destroy(err);
        return told;
    }
    err = perf_read_script(&run.text, options->samples.event, worker);
    if (options->progress_bytes)
        atomic_fetch_add(options->progress_bytes, input->file_bytes);
    if (err || !run.text.ended || heap_failed(&worker->heap))
        return err;
    return verdict(worker, child_wait(&run.child), buffer_bytes(&run.complaints));
}

const struct reader perf_data_reader = {.format = "perf",
                                        .sniff = sniff,
                                        .read = read_data,
                                        .find_conversions = perf_find_conversions,
                                        .chooses_event = true};
