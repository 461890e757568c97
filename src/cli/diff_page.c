#include "cli/diff_page.h"

#include "cli/diff_gate.h"
#include "cli/output_file.h"
#include "cli/presenter.h"
#include "cli/report.h"
#include "output/comparison.h"
#include "output/comparison_notes.h"

struct error *diff_page_choose(const struct call *call, const char *output, const char **path)
{
    const char *formats[FORMAT_COUNT + 1] = {[FORMAT_COUNT] = "html"};
    memcpy(formats, row_format_names, sizeof row_format_names);
    int format = output ? FORMAT_COUNT : FORMAT_TEXT;
    struct error *err = call_choice(call, &format_option, (struct texts){formats, COUNT_OF(formats)}, &format);
    if (err || format != FORMAT_COUNT)
        return err || !output ? err
                              : error_usage("-o is for --format html; %s goes to standard output", formats[format]);
    *path = output ? output : "-";
    return !output && call->console->out_is_terminal ? error_usage("--format html needs -o FILE") : NULL;
}

struct paging {
    struct report *report;
    const struct read_session *session;
    const char *side;
};

static struct error *run_done(void *context, const struct run_result *result)
{
    const struct paging *paging = context;
    return report_add_run(paging->report, paging->side, result, paging->session->pipeline.read_options.pool)
               ? NULL
               : error_no_memory();
}

// The step or the run as a whole, in a table of its own.
static void add_whole(struct report *report, struct report_run *run, const struct diff *diff, struct table_decl *decl)
{
    struct change change = diff->whole;
    change.table = "whole";
    change.name = bytes_of(comparison_subject(diff));
    *decl = *diff_decl(diff);
    decl->name = "diff_whole";
    decl->help = "The change of a step, or of the whole run.";
    struct table table;
    table_init(&table, decl, &report->heap);
    diff_add_row(diff, &change, &table);
    report_add_table(report, run, &table);
}

static void add_notes(struct report *report, struct report_run *run, const struct diff *diff, const char *doubt)
{
#define NOTE_COLUMNS(X) X(note, TEXT, KEY, "The first says what the figures are; the others are cautions.")
    static const struct column columns[] = {NOTE_COLUMNS(COLUMN)};
#undef NOTE_COLUMNS
    static const struct table_decl decl = {"diff_notes", "How to read the diff.", TABLE_COLUMNS(columns)};
    struct comparison_notes notes = comparison_notes_of(&report->heap, diff, (struct style){.unicode = true});
    if (doubt)
        vec_push(&report->heap, &notes.cautions, heap_format(&report->heap, "Take care: %s.", doubt));
    struct table table;
    table_init(&table, &decl, &report->heap);
    for (size_t i = 0; i <= notes.cautions.count; i++) {
        int64_t note = table_intern_text(&table, i ? notes.cautions.items[i - 1] : notes.basis);
        *(int64_t *)table_add(&table) = note;
    }
    report_add_table(report, run, &table);
}

struct error *diff_page_write(struct read_session sessions[2], const struct diff *diff, const char *path)
{
    struct call *call = sessions->call;
    CLEANUP(report_deinit) struct report report = {0};
    report_init(&report,
                heap_format(call->heap, "%s \xe2\x86\x92 %s", page_title(&sessions[0]), page_title(&sessions[1])),
                REPORT_DEFAULT_BYTES, (struct report_privacy){.keeps_private = call_value(call, &keep_private_option)});
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = NULL;
    for (int i = 0; !err && i < 2; i++) {
        outfile_deinit(&file);
        file = (struct outfile){0};
        err = output_file_open(&file, &sessions[i], path, "html"); // it must be an input of neither
        report_hide_inputs(&report, &sessions[i].discovery);
    }
    for (int i = 0; !err && i < 2; i++) {
        struct pipeline pipeline = sessions[i].pipeline; // not through `reading`, which would warn a second time
        pipeline.requests = page_requests(&report.heap, &pipeline.request_count);
        pipeline.listener =
            (struct listener){&(struct paging){&report, &sessions[i], i ? "after" : "before"}, .run_done = run_done};
        report.opening_run = report.runs.count;
        err = pipeline_run(&pipeline);
    }
    if (err || report.opening_run == report.runs.count)
        return err ? err : error_new("%s has changed, and cannot be read again", sessions[1].paths.items[0]);

    struct report_run *after = &report.runs.items[report.opening_run];
    struct table changes;
    struct table_decl whole_decl;
    table_init(&changes, diff_decl(diff), &report.heap);
    VEC_EACH (change, &diff->changes)
        diff_add_row(diff, change, &changes);
    report_add_table(&report, after, &changes);
    add_notes(&report, after, diff, diff_doubt(sessions, diff));
    if (diff->has_whole)
        add_whole(&report, after, diff, &whole_decl);
    if ((err = report_finish(&report)))
        return err;
    note_removals(call->console, &report.removals);
    report_write(&report, &file.sink);
    return outfile_commit(&file);
}
