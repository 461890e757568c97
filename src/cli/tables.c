// The `tables` command: lists the tables by subject or, given an input, counts their rows and lists those with any.
#include "cli/shared/read_session.h"
#include "output/reference.h"
#include "output/rows.h"

static const struct option format_option = {
    "format",         'f', "FORMAT", "text (the default); or csv, json or markdown, which explain each column.", false,
    choose_row_format};
static const struct option_group own_options = {"Output", (const struct option *const[]){&format_option, NULL}};

// How many rows each table has in the user's input.
struct row_counts {
    size_t count;
    int64_t *rows;                  // by analysis
    const struct request *requests; // in the same order, but a saved run lacks some tables
    size_t asked_count;
};

static void add_rows(struct row_counts *counts, const struct table *const *tables)
{
    for (size_t i = 0, asked = 0; asked < counts->asked_count; i++) {
        if (counts->requests[asked].analysis != analysis_at(i))
            continue;
        counts->rows[i] += tables[asked] ? (int64_t)tables[asked]->row_count : 0;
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

static struct error *count_rows(struct call *call, struct row_counts *counts)
{
    struct request *requests = HEAP_ARRAY(call->heap, struct request, counts->count);
    if (!requests || !(counts->rows = HEAP_ARRAY(call->heap, int64_t, counts->count)))
        return error_no_memory();
    CLEANUP(read_session_deinit) struct read_session session = {0};
    struct error *err = read_session_open(&session, call, call->operands);
    for (size_t i = 0; i < counts->count; i++)
        if (!analysis_at(i)->per_event || !session.discovery.saved_files.count)
            requests[counts->asked_count++] = request_for_rows(analysis_at(i));
    counts->requests = requests;
    return err ? err
               : read_session_run(
                     &session, requests, counts->asked_count,
                     (struct listener){.context = counts, .worker_done = worker_done, .run_done = run_done});
}

static void write_list(struct call *call, enum row_format format, const struct row_counts *counts)
{
    enum { WIDTH_IN_A_FILE = 100 };
    struct buffer *out = &call->console->out.text;
    struct style style = call->console->style;
    style.width = style.width ? style.width : WIDTH_IN_A_FILE;
    struct table reference;
    table_init(&reference, &reference_decl, out->heap);
    if (format == FORMAT_MARKDOWN)
        reference_write_introduction(out);
    const char *heading = NULL; // the last that was written
    for (size_t i = 0; counts->rows ? i < counts->count : reference_table_at(i) != NULL; i++) {
        int64_t rows = counts->rows ? counts->rows[i] : UNKNOWN;
        if (!rows)
            continue;
        const char *subject = reference_subject_at(i);
        bool starts_subject = !heading || strcmp(heading, subject) != 0;
        if (format == FORMAT_TEXT) {
            if (starts_subject)
                reference_write_text_heading(out, style, subject, !heading);
            reference_write_text(out, style, reference_table_at(i), rows);
        } else if (format == FORMAT_MARKDOWN) {
            if (starts_subject)
                reference_write_markdown_heading(out, subject);
            reference_write_markdown(out, reference_table_at(i));
        } else {
            reference_add_rows(&reference, reference_table_at(i), rows);
        }
        heading = subject;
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
    struct row_counts counts = {0};
    while (analysis_at(counts.count))
        counts.count++;
    int format = FORMAT_TEXT;
    struct error *err = call_choice(call, &format_option, (struct texts){row_format_names, FORMAT_COUNT}, &format);
    if (err || (call->operands.count && (err = count_rows(call, &counts))))
        return err;
    write_list(call, format, &counts);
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
