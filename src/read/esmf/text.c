// ESMF's text: a PET's profile, the summary of a run, and logs with the tables of one PET or of many.
#include "base/text.h"
#include "io/window.h"
#include "read/esmf/esmf.h"

// ---- Lines: the prefix of a log, and the headers and rows of tables

enum table_kind { TABLE_NONE, TABLE_PET, TABLE_SUMMARY, TABLE_SUMMARY_WITH_CORES };

struct text_row {
    uint32_t depth;         // as indented
    uint32_t wrapped_count; // of its durations
    struct bytes name;
    union {
        struct path_totals totals; // of TABLE_PET
        struct path_spread spread; // of the others
    };
};

enum { DECIMALS_WRITTEN = 4 };

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

static struct bytes take_first_word(struct bytes *line)
{
    const char *start = line->data, *end = start + line->size;
    while (start < end && is_blank(*start))
        start++;
    const char *after = start;
    while (after < end && !is_blank(*after))
        after++;
    *line = bytes_between(after, end);
    return bytes_between(start, after);
}

static void drop_last_blanks(struct bytes *line)
{
    while (line->size && is_blank(line->data[line->size - 1]))
        line->size--;
}

static struct bytes take_last_word(struct bytes *line)
{
    drop_last_blanks(line);
    const char *end = line->data + line->size;
    while (line->size && !is_blank(line->data[line->size - 1]))
        line->size--;
    return bytes_between(line->data + line->size, end);
}

static bool read_count(struct bytes word, int64_t *count)
{
    return word.size && is_digit(word.data[0]) && text_to_integer(word, count);
}

// Takes the date, the level and the PET off the front of a log's line. False if it has none.
static bool line_take_log_prefix(struct bytes *line, int64_t *pet)
{
    static const char stamp[] = "00000000 000000.0";
    if (line->size < sizeof stamp)
        return false;
    for (size_t i = 0; i < strlen(stamp); i++)
        if (stamp[i] == '0' ? !is_digit(line->data[i]) : line->data[i] != stamp[i])
            return false;
    struct bytes rest = bytes_after(*line, strlen(stamp) - 1);
    take_first_word(&rest); // the fraction of the second
    take_first_word(&rest); // the level
    struct bytes word = take_first_word(&rest);
    int64_t number;
    if (!bytes_starts(word, "PET") || !read_count(bytes_after(word, 3), &number) || number > UINT32_MAX)
        return false;
    *pet = number;
    *line = bytes_after(rest, rest.size && rest.data[0] == ' ');
    return true;
}

static bool has_words(struct bytes line, const char *text)
{
    for (struct bytes words = bytes_of(text);;) {
        struct bytes word = take_first_word(&words);
        if (!bytes_equal(word, take_first_word(&line)))
            return false;
        if (!word.size)
            return true;
    }
}

// The kind of table that the line is the header of.
static enum table_kind line_header(struct bytes line)
{
    if (!bytes_is(take_first_word(&line), "Region"))
        return TABLE_NONE;
    if (has_words(line, "Count Total (s) Self (s) Mean (s) Min (s) Max (s)"))
        return TABLE_PET;
    if (has_words(line, "PETs PEs Count Mean (s) Min (s) Min PET Max (s) Max PET"))
        return TABLE_SUMMARY_WITH_CORES;
    return has_words(line, "PETs Count Mean (s) Min (s) Min PET Max (s) Max PET") ? TABLE_SUMMARY : TABLE_NONE;
}

// Reads decimal seconds. ESMF's durations are unsigned, so one that fell below zero is 2^63 ns or more.
static bool take_seconds(struct bytes *line, struct text_row *row, int64_t *ns)
{
    struct bytes fraction = take_last_word(line), whole;
    if (!bytes_split(&fraction, '.', &whole) || !whole.size || !fraction.size ||
        bytes_trailing_digits(whole) != whole.size || bytes_trailing_digits(fraction) != fraction.size)
        return false;
    *ns = 0;
    for (size_t i = 0; i < whole.size; i++)
        *ns = add_saturating(multiply_saturating(*ns, 10), whole.data[i] - '0');
    for (size_t i = 0; i < 9; i++)
        *ns = add_saturating(multiply_saturating(*ns, 10), i < fraction.size ? fraction.data[i] - '0' : 0);
    if (*ns == INT64_MAX) {
        row->wrapped_count++;
        *ns = 0;
    }
    return true;
}

static bool take_count(struct bytes *line, int64_t *count) { return read_count(take_last_word(line), count); }

static bool take_totals(struct bytes *line, struct text_row *row)
{
    struct path_totals *totals = &row->totals;
    if (!take_seconds(line, row, &totals->max_ns) || !take_seconds(line, row, &totals->min_ns))
        return false;
    struct bytes before_mean = *line;
    struct text_row unused = {0};
    if (!take_seconds(line, &unused, &unused.totals.total_ns) && !bytes_ends(take_last_word(&before_mean), "nan"))
        return false;
    return take_seconds(line, row, &totals->self_ns) && take_seconds(line, row, &totals->total_ns) &&
           take_count(line, &totals->calls);
}

static bool take_spread(struct bytes *line, bool has_cores, struct text_row *row)
{
    struct path_spread *spread = &row->spread;
    if (!take_count(line, &spread->max_rank) || !take_seconds(line, row, &spread->max_ns) ||
        !take_count(line, &spread->min_rank) || !take_seconds(line, row, &spread->min_ns) ||
        !take_seconds(line, row, &spread->mean_ns))
        return false;
    struct bytes calls = take_last_word(line);
    int64_t cores;
    spread->calls = UNKNOWN;
    return (bytes_is(calls, "MULTIPLE") || read_count(calls, &spread->calls)) &&
           (!has_cores || take_count(line, &cores)) && take_count(line, &spread->ranks) && spread->ranks;
}

// False if it is no row of such a table.
// Names and numbers overflow their columns, and a name may end in a number, so fields are taken from the right.
static bool line_row(struct bytes line, enum table_kind kind, struct text_row *row)
{
    *row = (struct text_row){0};
    if (!(kind == TABLE_PET ? take_totals(&line, row) : take_spread(&line, kind == TABLE_SUMMARY_WITH_CORES, row)))
        return false;
    size_t spaces = 0;
    while (spaces < line.size && line.data[spaces] == ' ')
        spaces++;
    row->depth = (uint32_t)(spaces / 2);
    drop_last_blanks(&line);
    row->name = line.size ? bytes_trim(line) : UNKNOWN_REGION;
    return true;
}

// Whether it ends in a number of seconds that is shorter than ESMF writes them, as when the file was cut there.
static bool line_lacks_decimals(struct bytes line)
{
    size_t digits = bytes_trailing_digits(line);
    return digits < DECIMALS_WRITTEN && bytes_ends((struct bytes){line.data, line.size - digits}, ".");
}

// ---- Tables

enum { LINES_SNIFFED = 100 };

// The last table of one PET, or a summary.
struct text_table {
    int64_t pet; // UNKNOWN for a summary
    enum table_kind kind;
    bool is_open;
    int64_t end_offset;            // of the line that ended it, while rows may yet follow; otherwise 0
    int64_t offset, earlier_count; // of its header; and the tables before it
    struct fault fault;
    uint64_t fault_offset;
    VEC(struct text_row) rows;
};

struct table_scan {
    struct heap *heap;
    struct strpool names; // of the rows
    struct map numbers;
    VEC(struct text_table) tables;
};

static void take_line(struct table_scan *scan, int64_t pet, struct bytes line, uint64_t offset, bool unterminated)
{
    size_t number = map_get(&scan->numbers, (uint64_t)pet);
    struct text_table *table = number ? &scan->tables.items[number - 1] : NULL;
    struct text_row row;
    if (table && table->is_open && !(unterminated && line_lacks_decimals(line)) && line_row(line, table->kind, &row)) {
        row.name = strpool_get(&scan->names, strpool_intern(&scan->names, row.name));
        vec_push(scan->heap, &table->rows, row);
        return;
    }
    if (table && table->is_open && unterminated && bytes_starts(line, "  ")) {
        table->fault = (struct fault){FAULT_CUT, "the file ends inside a row"};
        table->fault_offset = offset;
    }
    if (table && table->end_offset && !table->fault.kind && line_row(line, table->kind, &row)) {
        table->fault = (struct fault){FAULT_DAMAGED, "a line inside the table is not a valid row"};
        table->fault_offset = (uint64_t)table->end_offset;
    }
    if (table) {
        table->end_offset = !bytes_trim(line).size ? 0 : table->is_open ? (int64_t)offset : table->end_offset;
        table->is_open = false;
    }
    enum table_kind kind = line_header(line);
    if (!kind || (kind == TABLE_PET) != (pet != UNKNOWN) ||
        !(table = map_item(&scan->numbers, (uint64_t)pet, &scan->tables, (struct text_table){.pet = pet})))
        return;
    table->earlier_count += table->kind != TABLE_NONE;
    table->kind = kind;
    table->is_open = true;
    table->end_offset = 0;
    table->fault = (struct fault){0};
    table->offset = (int64_t)offset;
    table->rows.count = 0;
}

// In a log each line names its PET. In other files all are of `pet`.
static struct error *scan_file(struct table_scan *scan, struct file_ref file, bool is_log, int64_t pet,
                               _Atomic uint64_t *progress_bytes)
{
    scan->names.heap = scan->numbers.heap = scan->heap;
    CLEANUP(window_deinit) struct window window;
    struct error *err = window_open(&window, scan->heap, file, SOURCE_TEXT);
    if (err)
        return err;
    window.source.progress_bytes = progress_bytes;
    struct bytes line;
    for (uint64_t offset = window_offset(&window); !heap_failed(scan->heap) && window_line(&window, &line);
         offset = window_offset(&window)) {
        if (!is_log || line_take_log_prefix(&line, &pet))
            take_line(scan, pet, line, offset, window.unterminated);
        else if (window.unterminated && line.size && is_digit(line.data[0])) // cut before its PET: assume the last one
            take_line(scan, pet, BYTES("  "), offset, true);
    }
    VEC_EACH (table, &scan->tables) {
        if (window.source.fault.kind) {
            table->fault = window.source.fault;
            table->fault_offset = window_offset(&window);
        }
    }
    return heap_failed(scan->heap) ? error_no_memory() : NULL;
}

// ---- Discovery

// Reading a log again for each of its PETs would take quadratic time, so the tables of one with several are kept.
// Logs of one PET each are read again instead, as a run may have thousands.
static void keep_table(struct heap *heap, struct strpool *names, const struct text_table *table,
                       struct input_file *input)
{
    struct text_table *kept = HEAP_ARRAY(heap, struct text_table, 1);
    struct text_row *rows = HEAP_ARRAY(heap, struct text_row, table->rows.count);
    if (!kept || !rows)
        return;
    *kept = *table;
    kept->rows.items = rows;
    VEC_EACH (row, &table->rows) {
        *rows = *row;
        rows++->name = strpool_get(names, strpool_intern(names, row->name));
    }
    input->parsed = kept;
}

static void add_log_candidates(struct probe *probe)
{
    struct table_scan scan = {.heap = probe->scratch};
    error_destroy(scan_file(&scan, probe->file, true, UNKNOWN, NULL));
    struct strpool names = {.heap = probe->heap};
    VEC_EACH (table, &scan.tables) {
        struct candidate *candidate = add_pet_candidate(probe, table->pet, FROM_LOG);
        if (candidate && scan.tables.count > 1) {
            keep_table(probe->heap, &names, table, &candidate->input);
            candidate->input.file_bytes /= scan.tables.count;
            candidate->input.file_bytes += table == scan.tables.items ? probe->file_bytes % scan.tables.count : 0;
        }
        vec_free(scan.heap, &table->rows);
    }
}

static void add_table_candidate(struct probe *probe, enum table_kind kind)
{
    int64_t pet = pet_in_name(probe->name, "ESMF_Profile.");
    struct candidate *candidate;
    if (kind == TABLE_PET) {
        add_pet_candidate(probe, pet == UNKNOWN ? 0 : pet, pet == UNKNOWN ? FROM_RENAMED_PROFILE : FROM_PROFILE);
    } else if ((candidate = probe_add_candidate(probe))) {
        candidate->identity = "//summary";
        candidate->worker = "summary"; // it sorts after the PETs, which make it needless
        candidate->keeps_name = true;
        candidate->input.position = UNKNOWN;
    }
}

static bool may_be_text(struct bytes head)
{
    return bytes_starts(head, "\xff\xfe") || bytes_starts(head, "\xfe\xff") ||
           (head.size && !memchr(head.data, 0, min_size(head.size, 16)));
}

static bool sniff(struct probe *probe)
{
    if (!may_be_text(probe->head))
        return false;
    CLEANUP(window_deinit) struct window window;
    struct error *err = window_open(&window, probe->scratch, probe->file, SOURCE_TEXT);
    if (err) {
        error_destroy(err);
        return false;
    }
    struct bytes line;
    for (int i = 0; i < LINES_SNIFFED && window_line(&window, &line); i++) {
        int64_t pet;
        enum table_kind kind = line_header(line);
        if (kind)
            add_table_candidate(probe, kind);
        else if (line_take_log_prefix(&line, &pet))
            add_log_candidates(probe);
        else
            continue;
        return true;
    }
    return false;
}

// ---- Reading

// The greater of two rows that have one path stands for both.
static void add_spread(struct worker *worker, uint32_t path, struct path_spread spread)
{
    struct totals *totals = &worker->totals;
    if (vec_extend(&worker->heap, &totals->spreads, (size_t)path + 1) &&
        spread.max_ns >= totals->spreads.items[path].max_ns)
        totals->spreads.items[path] = spread;
}

static struct error *add_table(const struct text_table *table, struct worker *worker)
{
    if (!table || !table->rows.count)
        return error_new("its %stable has no rows", table && table->earlier_count ? "last " : "");
    VEC(uint32_t) above = {0};
    int64_t wrapped_count = 0;
    VEC_EACH (row, &table->rows) {
        above.count = min_size(above.count, row->depth ? row->depth - 1 : 0);
        uint32_t parent = above.count ? *vec_last(&above) : 0, name = worker_intern(worker, row->name);
        uint32_t path = table->kind == TABLE_PET ? region_path(worker, parent, name)
                                                 : pathtree_child(&worker->totals.paths, parent, name);
        if (!path || !vec_push(&worker->heap, &above, path))
            return error_no_memory();
        if (table->kind == TABLE_PET)
            path_totals_add(&worker->totals.own.items[path], row->totals);
        else
            add_spread(worker, path, row->spread);
        wrapped_count += row->wrapped_count;
    }
    worker->format = table->kind == TABLE_PET ? worker->format : "esmf-summary";
    worker->rank = table->pet;
    worker->event_count = (int64_t)table->rows.count;
    worker->totals.partial = table->fault.kind;
    notice_wrapped(worker, wrapped_count, UNKNOWN);
    worker_notice(worker, NOTICE_table_superseded, table->earlier_count, table->offset, NULL);
    worker_notice_fault(worker, table->fault, table->fault_offset);
    return NULL;
}

static struct error *read_text(const struct input_file *input, const struct read_options *options,
                               struct worker *worker)
{
    if (input->parsed)
        return add_table(input->parsed, worker);
    struct table_scan scan = {.heap = &worker->heap};
    struct error *err =
        scan_file(&scan, input->file, input->preference == FROM_LOG, input->position, options->progress_bytes);
    size_t number = map_get(&scan.numbers, (uint64_t)input->position);
    return err ? err : add_table(number ? &scan.tables.items[number - 1] : NULL, worker);
}

const struct reader esmf_text_reader = {
    .format = "esmf", .sniff = sniff, .read = read_text, .accepts_incomplete = true, .warns_of_duplicates = true};
