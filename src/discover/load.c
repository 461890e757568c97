#include "discover/load.h"

const struct notice *worker_first_fault(const struct worker *worker)
{
    VEC_EACH (notice, &worker->notices)
        if (notice->kind == NOTICE_input_unreadable || notice->kind == NOTICE_input_cut_short ||
            notice->kind == NOTICE_input_damaged)
            return notice;
    return NULL;
}

// Where the system failed, that is the cause to give, whatever the reader made of the missing bytes.
static struct error *read_watched(struct input_file file, const struct read_options *options, struct worker *worker)
{
    file.file.watch = &worker->watch;
    struct error *err = file.reader->read(&file, options, worker);
    int failure = worker->watch.failure;
    if (!failure)
        return err;
    const struct notice *fault = worker_first_fault(worker);
    if (!err && fault && fault->detail && strstr(fault->detail, strerror(failure)))
        return NULL;
    error_destroy(err);
    return error_system(failure, "cannot read it");
}

// A profile that has only one event must have the one that was asked for.
static struct error *check_event(const struct input_file *file, const char *wanted, const struct worker *worker)
{
    struct bytes event = worker_text(worker, worker->samples.origin.event);
    if (!wanted || file->reader->chooses_event || !worker->samples.weights.count || bytes_is(event, wanted))
        return NULL;
    return event.size ? error_new("it has no event %s, only %.*s", wanted, BYTES_ARG(event))
                      : error_new("it does not say what was sampled, so --event cannot select it");
}

static void load_input(const struct input_file *file, unsigned needs, const struct read_options *options,
                       struct account *account, struct worker *worker)
{
    worker_init(worker, file->file.path, needs, account);
    worker->format = file->reader->format;
    worker->samples.filter = &options->samples;
    struct error *err = read_watched(*file, options, worker);
    err = err ? err : check_event(file, options->samples.event, worker);
    if (err && !heap_failed(&worker->heap)) {
        worker_deinit(worker);
        worker_init(worker, file->file.path, needs, account);
        worker_notice(worker, NOTICE_input_unreadable, 1, UNKNOWN, err->message);
    }
    error_destroy(err);
    worker_finish(worker, options->pool);
    if (!worker_has_data(worker) && !worker_first_fault(worker) && !worker->samples.has_unselected)
        worker_notice(worker, NOTICE_input_unreadable, 1, UNKNOWN, "it has no span, marker, counter or sample");
}

static enum notice_kind duplicate_kind(const struct input_file *read, const struct input_file *unread)
{
    struct bytes path = bytes_of(read->file.path), other = bytes_of(unread->file.path);
    bool is_copy = bytes_equal(name_without_suffixes(path), name_without_suffixes(other));
    return read->reader->warns_of_duplicates && !is_copy ? NOTICE_worker_twice : NOTICE_input_duplicate;
}

void worker_input_load(const struct worker_input *input, unsigned needs, const struct read_options *options,
                       struct account *account, struct worker *worker)
{
    const struct input_file *files = input->files, *last = files + input->file_count - 1, *file = files,
                            *partial = NULL;
    if (input->problem) {
        worker_init(worker, files->file.path, needs, account);
        worker_notice(worker, NOTICE_input_unreadable, 1, UNKNOWN, input->problem);
        return;
    }
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct notices rejected = {.heap = &scratch};
    for (;; file++) {
        load_input(file, needs, options, account, worker);
        const struct notice *fault = worker_first_fault(worker);
        if (heap_failed(&worker->heap) || !fault || (worker_has_data(worker) && file->reader->part_will_do))
            break;
        partial = !partial && worker_has_data(worker) ? file : partial;
        bool is_last = file == last;
        if (is_last && (!partial || partial == last))
            break;
        notices_add(&rejected,
                    (struct notice){NOTICE_input_replaced, 1, fault->first_offset, file->file.path, fault->detail});
        worker_deinit(worker);
        if (is_last) {
            load_input(file = partial, needs, options, account, worker);
            break;
        }
    }
    VEC_EACH (notice, &rejected) {
        notice->kind = worker_has_data(worker) ? notice->kind : NOTICE_input_unreadable;
        if (notice->file != worker->file)
            notices_add(&worker->notices, *notice);
    }
    for (const struct input_file *unread = file + 1; file != partial && unread <= last; unread++)
        if (unread->preference == file->preference || unread->reader->find_conversions ||
            file->reader->find_conversions)
            notices_add(&worker->notices,
                        (struct notice){duplicate_kind(file, unread), 1, UNKNOWN, unread->file.path, NULL});
}
