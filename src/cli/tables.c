// The `tables` command.
#include "cli/read_session.h"
#include "output/reference.h"
#include "output/rows.h"

static const struct option format_option = {
    "format",         'f', "FORMAT", "text (the default); or csv, json or markdown, which explain each column.", false,
    choose_row_format};
static const struct option_group own_options = {"Output", (const struct option *const[]){&format_option, NULL}};

struct counting {
    size_t count;
    int64_t *rows;                  // by analysis
    const struct request *requests; // in the same order, but a saved run lacks some tables
    size_t asked_count;
};

static void add_rows(struct counting *counting, const struct table *const *tables)
{
    for (size_t i = 0, asked = 0; asked < counting->asked_count; i++) {
        if (counting->requests[asked].analysis != analysis_at(i))
            continue;
        counting->rows[i] += tables[asked] ? (int64_t)tables[asked]->row_count : 0;
        asked++;
    }
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    add_rows(context, result->tables);
    return NULL;
}

static struct error *run_done(void *context, const struct run_result *result)
{
    add_rows(context, result->tables);
    return NULL;
}

static struct error *count_rows(struct call *call, struct counting *counting)
{
    struct request *requests = HEAP_ARRAY(call->heap, struct request, counting->count);
    if (!requests || !(counting->rows = HEAP_ARRAY(call->heap, int64_t, counting->count)))
        return error_no_memory();
    CLEANUP(read_session_deinit) struct read_session session = {0};
    struct error *err = read_session_open(&session, call, call->operands);
    for (size_t i = 0; i < counting->count; i++)
        if (!analysis_at(i)->per_event || !session.discovery.saved_files.count)
            requests[counting->asked_count++] = request_for_rows(analysis_at(i));
    counting->requests = requests;
    return err ? err
               : read_session_run(
                     &session, requests, counting->asked_count,
                     (struct listener){.context = counting, .worker_done = worker_done, .run_done = run_done});
}

static void write_list(struct call *call, enum row_format format, const struct counting *counting)
{
    enum { WIDTH_IN_A_FILE = 100 };
    struct buffer *out = &call->console->out.text;
    struct style style = call->console->style;
    style.width = style.width ? style.width : WIDTH_IN_A_FILE;
    struct table reference;
    table_init(&reference, &reference_decl, out->heap);
    if (format == FORMAT_MARKDOWN)
        reference_write_introduction(out);
    for (size_t i = 0; counting->rows ? i < counting->count : reference_table_at(i) != NULL; i++) {
        int64_t rows = counting->rows ? counting->rows[i] : UNKNOWN;
        if (rows && format == FORMAT_TEXT)
            reference_write_text(out, style, reference_table_at(i), rows);
        else if (rows && format == FORMAT_MARKDOWN)
            reference_write_markdown(out, reference_table_at(i));
        else if (rows)
            reference_add_rows(&reference, reference_table_at(i), rows);
    }
    if (format == FORMAT_MARKDOWN)
        reference_write_notices(out);
    if (format_is_for_people(format))
        return;
    struct row_writer writer = {.sink = &call->console->out,
                                .decl = &reference_decl,
                                .format = format,
                                .columns = all_columns(&reference_decl)};
    row_writer_add(&writer, &reference, reference.row_count);
    row_writer_end(&writer);
}

static struct error *run(struct call *call)
{
    struct counting counting = {0};
    while (analysis_at(counting.count))
        counting.count++;
    int format = FORMAT_TEXT;
    struct error *err = call_choice(call, &format_option, (struct texts){row_format_names, FORMAT_COUNT}, &format);
    if (err || (call->operands.count && (err = count_rows(call, &counting))))
        return err;
    write_list(call, format, &counting);
    return NULL;
}

const struct command tables_command = {
    .name = "tables",
    .operands = "[PATH...]",
    .purpose = "Lists the tables and their columns; with a PATH, those that have rows.",
    .groups = {&own_options, &read_session_options},
    .examples = {{"tracelode tables runs/llama", "What there is to see in these traces."},
                 {"tracelode tables --format markdown", "The reference: what each column means."}},
    .run = run,
};
