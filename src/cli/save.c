// The `save` command: it writes all tables to a saved run.
#include "cli/shared/output_file.h"
#include "cli/shared/read_session.h"
#include "pipeline/saved/write.h"

static const struct option output_option = {"output", 'o', "FILE", "Where to write, such as llama.tracelode.", false};
static const struct option_group own_options = {
    "Output", (const struct option *const[]){&output_option, &keep_private_option, NULL}};

static struct error *run(struct call *call)
{
    const char *path = call_value(call, &output_option);
    if (!path || (strcmp(path, "-") == 0 && call->console->out_is_terminal))
        return error_usage("save needs a file to write, such as -o llama.tracelode");
    CLEANUP(read_session_deinit) struct read_session session = {0};
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = read_session_open(&session, call, call->operands);
    if (err || (err = output_file_open(&file, &session, path, "saved")))
        return err;
    struct saver *saver = saver_create(&file.sink, read_session_unlisted_analyses(call->heap));
    if (!saver || heap_failed(call->heap)) {
        saver_destroy(saver);
        return error_no_memory();
    }
    const struct removals *removals =
        call_value(call, &keep_private_option) ? NULL : saver_redact(saver, &session.discovery);
    size_t count;
    const struct request *requests = saver_requests(saver, &count);
    err = read_session_run(&session, requests, count, saver_listener(saver));
    err = err ? err : saver_finish(saver);
    if (!err && removals)
        note_removals(call->console, removals);
    saver_destroy(saver);
    file.durable = true; // the traces may be deleted next
    return err ? err : outfile_commit(&file);
}

const struct command save_command = {
    .name = "save",
    .operands = "PATH...",
    .purpose = "Writes all tables to one small file, which can be read in place of the traces.",
    .about = "`summary`, `table`, `whatif`, `diff`, `query` and `report` read it, without the traces. It has no raw "
             "events and "
             "no timeline, so choose steps or a time range when you save it. Credentials, user names and private "
             "folders are removed.",
    .groups = {&own_options, &read_session_options},
    .examples = {{"tracelode save runs/llama -o llama.tracelode", "Read a run once, and look at it anywhere."}},
    .least_operands = 1,
    .run = run,
};
