// The page of a diff is a report of both sides' runs, with the comparison as tables of the later one.
#include "cli/diff_page.h"

#include "cli/diff_gate.h"
#include "cli/shared/page.h"
#include "cli/shared/table_printer.h"
#include "output/comparison.h"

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

struct page_side {
    struct report *report;
    const struct read_session *session;
    const char *side;
};

static struct error *note_worker(void *context, const struct worker_result *result)
{
    report_note_worker(((const struct page_side *)context)->report, result);
    return NULL;
}

static struct error *add_run_to_page(void *context, const struct run_result *result)
{
    const struct page_side *side = context;
    return report_add_run(side->report, side->side, result, side->session->pipeline.read_options.pool)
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

static void add_basis(struct report *report, struct report_run *run, const struct diff *diff, const char *basis)
{
#define NOTE_COLUMNS(X) \
    X(note, TEXT, KEY, "What the figures are.") \
    X(summed, FLAG, SAME, "Whether the workers are separate jobs, whose times add up.")
    static const struct column columns[] = {NOTE_COLUMNS(COLUMN)};
    static const struct table_decl decl = {"diff_notes", "How to read the diff.", TABLE_COLUMNS(columns)};
    struct table table;
    table_init(&table, &decl, &report->heap);
    int64_t note = table_intern_text(&table, basis);
    struct note_row {
        NOTE_COLUMNS(ROW_FIELD)
    };
#undef NOTE_COLUMNS
    *(struct note_row *)table_add(&table) = (struct note_row){note, diff->summed};
    report_add_table(report, run, &table);
}

// The page has no paths, so it calls each side by its title.
static void add_doubts(struct report *report, const struct read_session sessions[2], const struct diff *diff,
                       const double *threshold_pct)
{
    struct heap *heap = &report->heap;
    struct named_sides sides = {sessions,
                                {heap_format(heap, "%s (before)", page_title(&sessions[0])),
                                 heap_format(heap, "%s (after)", page_title(&sessions[1]))}};
    const char *doubt = diff_doubt(sides, diff);
    struct gate_answer answer = {0};
    struct error *err = threshold_pct ? ask_gate(sides, diff, *threshold_pct, &answer) : NULL;
    if (err || answer.message)
        report_add_caveat(report, CAVEAT_DOUBT, as_sentence(heap, err ? err->message : answer.message));
    if (doubt && !(err && strstr(err->message, doubt)))
        report_add_caveat(report, CAVEAT_DOUBT, heap_format(heap, "Take care: %s.", doubt));
    error_destroy(err);
}

struct error *diff_page_write(struct read_session sessions[2], const struct diff *diff, const char *path,
                              const double *threshold_pct)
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
        struct pipeline pipeline = sessions[i].pipeline; // not through the session, which would warn again
        pipeline.requests = page_requests(&report.heap, &pipeline.request_count);
        pipeline.listener = (struct listener){&(struct page_side){&report, &sessions[i], i ? "after" : "before"},
                                              .worker_done = note_worker, .run_done = add_run_to_page};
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
    struct comparison_notes notes = comparison_notes_of(&report.heap, diff, (struct style){.unicode = true});
    add_basis(&report, after, diff, notes.basis);
    add_doubts(&report, sessions, diff, threshold_pct);
    VEC_EACH (caution, &notes.cautions)
        report_add_caveat(&report, CAVEAT_NOTE, *caution);
    report_add_caveat(&report, CAVEAT_NOTE, read_session_selection(sessions));
    report_share_caveats(&report);
    if (diff->has_whole)
        add_whole(&report, after, diff, &whole_decl);
    if ((err = report_finish(&report)))
        return err;
    page_note_omissions(&report, call->console);
    report_write(&report, &file.sink);
    return outfile_commit(&file);
}
