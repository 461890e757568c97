// runs.csv and causes.csv.
#include "base/text.h"
#include "io/csv.h"
#include "io/source.h"
#include "read/experiment/layout.h"
#include "read/experiment/results.h"

#include <math.h>

enum { MOST_FIELDS = 10 };

// A file whose columns are found by name.
struct sheet {
    struct worker *worker;
    struct csv csv;
    int columns[MOST_FIELDS];
    size_t width;
};

static struct error *sheet_open(struct sheet *sheet, struct heap *heap, struct file_ref file, const char *header)
{
    struct buffer text = {.heap = heap};
    struct error *err = small_file_read(file, &text);
    if (err)
        return err;
    csv_init(&sheet->csv, heap, buffer_bytes(&text));
    int *column = sheet->columns;
    for (struct bytes rest = bytes_of(header), name; bytes_split(&rest, ',', &name); column++) {
        if ((*column = csv_column(&sheet->csv, heap_text(heap, name))) < 0)
            return error_new("it has no column '%.*s'", BYTES_ARG(name));
        sheet->width = max_size(sheet->width, (size_t)*column + 1);
    }
    return NULL;
}

static uint32_t text_at(const struct sheet *sheet, int field)
{
    return worker_intern(sheet->worker, csv_guarded_field(&sheet->csv, sheet->columns[field]));
}

static bool count_at(const struct sheet *sheet, int field, int64_t *value)
{
    if (text_to_integer(csv_field(&sheet->csv, sheet->columns[field]), value))
        return *value >= 0;
    double real; // a spreadsheet may write 3 as 3.0 or 3E+00
    bool is_whole =
        csv_real(&sheet->csv, sheet->columns[field], &real) && real >= 0 && real <= 0x1p53 && real == floor(real);
    *value = is_whole ? (int64_t)real : 0;
    return is_whole;
}

static bool is_empty_at(const struct sheet *sheet, int field)
{
    return !csv_field(&sheet->csv, sheet->columns[field]).size;
}

// A comma too many, as from a decimal comma, would shift or cut a value.
static bool row_fits(const struct sheet *sheet)
{
    return sheet->csv.fields.count >= sheet->width && !csv_field(&sheet->csv, (int)sheet->csv.header.count).size;
}

static bool take_measurement(const struct sheet *sheet, struct measurement *m)
{
    *m = (struct measurement){.device = text_at(sheet, 2),
                              .subject = text_at(sheet, 3),
                              .browser = text_at(sheet, 4),
                              .status = text_at(sheet, 6),
                              .profiler = text_at(sheet, 7),
                              .metric = text_at(sheet, 8),
                              .value = NAN};
    return row_fits(sheet) && m->subject && m->status && count_at(sheet, 0, &m->run_id) &&
           count_at(sheet, 1, &m->position) && count_at(sheet, 5, &m->repetition) &&
           (is_empty_at(sheet, 9) || (m->metric && csv_real(&sheet->csv, sheet->columns[9], &m->value)));
}

struct error *runs_csv_read(struct file_ref file, struct worker *worker)
{
    CLEANUP(heap_deinit) struct heap scratch = {.account = worker->heap.account};
    struct sheet sheet = {.worker = worker};
    struct error *err = sheet_open(&sheet, &scratch, file, RUNS_HEADER);
    struct strpool seen = {.heap = &scratch};
    while (!err && csv_next(&sheet.csv)) {
        struct measurement m;
        const char *fault = take_measurement(&sheet, &m) ? NULL : "a field is missing, or is not a number";
        int64_t key[] = {m.run_id, m.profiler, m.metric};
        size_t known = strpool_size(&seen);
        if (!fault && strpool_intern(&seen, (struct bytes){(const char *)key, sizeof key}) < known)
            fault = "its run has that metric already";
        if (fault)
            worker_notice(worker, NOTICE_row_malformed, 1, (int64_t)sheet.csv.row_offset, fault);
        else
            vec_push(&worker->heap, &worker->trials.measurements, m);
    }
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
    return err;
}

void causes_csv_read(struct file_ref file, struct worker *worker)
{
    file.watch = NULL; // whatever keeps it from being read gets the notice below
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct sheet sheet = {.worker = worker};
    struct error *err = sheet_open(&sheet, &scratch, file, CAUSES_HEADER);
    while (!err && csv_next(&sheet.csv)) {
        struct cause cause = {text_at(&sheet, 0), text_at(&sheet, 1), text_at(&sheet, 2),
                              text_at(&sheet, 3), text_at(&sheet, 4), .noise_ns = UNKNOWN};
        if (row_fits(&sheet) && count_at(&sheet, 5, &cause.baseline_ns) && count_at(&sheet, 6, &cause.subject_ns) &&
            (is_empty_at(&sheet, 7) || count_at(&sheet, 7, &cause.noise_ns)))
            vec_push(&worker->heap, &worker->trials.causes, cause);
        else
            worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN, "in " CAUSES_FILE);
    }
    if (err)
        worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN,
                      heap_format(&scratch, CAUSES_FILE ": %s", err->message));
    error_destroy(err);
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
}
