// Each is redacted as it is added.
#include "output/report/caveats.h"

#include "base/utf8.h"

// Of the files of unread runs, and of the warnings of compared runs, the page names so many.
enum { MOST_SHARED_CAVEATS = 60 };

const char *report_shown_prose(struct report *report, const char *text)
{
    struct buffer out = {.heap = &report->heap};
    struct bytes valid = utf8_valid_copy(&report->heap, bytes_of(text));
    return report->privacy.keeps_private
               ? valid.data
               : heap_text(&report->heap, redact(&report->so_far, TEXT_PROSE, valid, &out, &report->removals));
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

void report_add_caveat(struct report *report, enum caveat_level level, const char *text)
{
    if (text)
        caveats_add(&report->caveats, (struct caveat){level, report_shown_prose(report, text)});
}

void report_note_worker(struct report *report, const struct worker_result *result)
{
    struct heap *heap = &report->heap;
    VEC_EACH (each, result->notices) {
        if (result->has_data || notice_types[each->kind].severity == SEVERITY_NOTE)
            continue;
        struct notice notice = *each;
        struct buffer text = {.heap = heap};
        notice.file = last_part(notice.file);
        add_notice_warning(&text, &notice, notice_message(heap, &notice));
        const char *about = heap_format(heap, "%s is not on this page", last_part(result->run->name));
        vec_push(heap, &report->unread_inputs,
                 (struct unread_input){result->run, {CAVEAT_WARNING, buffer_text(&text), about}});
    }
}

void report_add_unread_runs(struct report *report)
{
    size_t count = report->unread_inputs.count;
    for (size_t i = 0; i < min_size(count, MOST_SHARED_CAVEATS); i++) {
        const struct unread_input *input = &report->unread_inputs.items[i];
        for (size_t k = 0; k < input->run->input_count; k++)
            redactor_learn_file(&report->so_far, bytes_of(input->run->inputs[k].name));
        caveats_add(&report->caveats,
                    (struct caveat){input->caveat.level, report_shown_prose(report, input->caveat.text),
                                    report_shown_prose(report, input->caveat.about)});
    }
    if (count > MOST_SHARED_CAVEATS)
        report_add_caveat(report, CAVEAT_WARNING,
                          heap_format(&report->heap, "%zu more files of runs that are not on this page were not read.",
                                      count - MOST_SHARED_CAVEATS));
}

void report_share_caveats(struct report *report)
{
    size_t count = 0;
    VEC_EACH (run, &report->runs)
        VEC_EACH (caveat, &run->packed.caveats)
            if (caveat->level != CAVEAT_NOTE && count++ < MOST_SHARED_CAVEATS)
                caveats_add(&report->caveats, (struct caveat){caveat->level, caveat->text, run->name});
    if (count > MOST_SHARED_CAVEATS)
        report_add_caveat(report, CAVEAT_WARNING,
                          heap_format(&report->heap, "The runs have %zu more warnings; pick a run to see its own.",
                                      count - MOST_SHARED_CAVEATS));
}

static void add_omission(struct report *report, enum caveat_level level, const char *message)
{
    caveats_add(&report->omissions, (struct caveat){level, message});
    report_add_caveat(report, level, as_sentence(&report->heap, message));
}

void report_add_omissions(struct report *report)
{
    struct heap *heap = &report->heap;
    if (report->cut_table_count)
        add_omission(report, CAVEAT_WARNING,
                     heap_format(heap, "to stay within --max-size, only the first rows are kept of %zu of the tables",
                                 report->cut_table_count));
    if (report->dropped_table_count)
        add_omission(report, CAVEAT_NOTE,
                     heap_format(heap, "to stay within --max-size, only the merged rows are kept of %zu of the tables",
                                 report->dropped_table_count));
    if (report->unread_count) {
        const char *lack =
            heap_format(heap, "the timeline lacks details of %zu of %zu workers, which could not be read again",
                        report->unread_count, report->timeline_count);
        caveats_add(&report->omissions,
                    (struct caveat){CAVEAT_WARNING, heap_format(heap, "%s: %s", lack, report->unread)});
        report_add_caveat(report, CAVEAT_WARNING, as_sentence(heap, lack)); // without the file's path
    } else if (report->whole_count < report->timeline_count) {
        add_omission(report, CAVEAT_NOTE,
                     heap_format(heap,
                                 "to stay within --max-size, the timeline is complete for %zu of %zu workers%s; "
                                 "`tracelode serve` shows all of it",
                                 report->whole_count, report->timeline_count,
                                 report->part_count
                                     ? heap_format(heap, " and has only some steps of %zu", report->part_count)
                                     : ""));
    }
}
