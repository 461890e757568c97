// Names say nothing, so perf prints the recording, and a text is its own if the text's first sample is among those.
#include "read/perf/conversions.h"

#include "read/perf/header.h"
#include "read/perf/run.h"
#include "read/perf/script.h"

// So many samples at the start of each are compared.
enum { OPENING_SAMPLES = 256 };
// What a text's preference becomes. That of the perf.data is 0.
enum { BEFORE_DATA = -1, AFTER_DATA = 1 };

// Goes through the samples of a text.
struct scan {
    struct window *window;
    int64_t sample_count;
    int64_t time_us, tid; // of the sample in hand, or UNKNOWN
    bool at_leaf;
    // Of the opening samples:
    uint64_t hash; // of the addresses of their leaves
    int64_t unnamed_count, frame_count;
};

static void note_frame(struct scan *scan, struct bytes line)
{
    struct bytes symbol;
    if (scan->sample_count > OPENING_SAMPLES || !perf_after_address(line, &symbol))
        return;
    line = bytes_trim(line);
    for (size_t i = 0; scan->at_leaf && i < line.size && line.data[i] != ' '; i++)
        scan->hash = (scan->hash + (uint8_t)line.data[i]) * 0x9e3779b97f4a7c15;
    scan->at_leaf = false;
    scan->frame_count++;
    scan->unnamed_count += !symbol.size || bytes_starts(symbol, UNKNOWN_NAME);
}

static bool next_sample(struct scan *scan)
{
    for (struct bytes line; window_line(scan->window, &line);) {
        struct perf_header header;
        bool may_be_header = !bytes_starts(line, "\t") && !bytes_starts(line, "#");
        if (may_be_header && bytes_find(line, "PERF_RECORD_"))
            continue;
        if (may_be_header && (perf_read_timed_header(line, &header) ||
                              (perf_read_untimed_header(line, &header) && header.tid != UNKNOWN))) {
            scan->sample_count++;
            scan->time_us = header.time_ns == UNKNOWN ? UNKNOWN : header.time_ns / 1000;
            scan->tid = header.tid;
            scan->at_leaf = true;
            note_frame(scan, header.rest);
            return true;
        }
        if (perf_is_frame(line))
            note_frame(scan, line);
    }
    return false;
}

static void scan_past(struct scan *scan, int64_t sample_count)
{
    while (scan->sample_count <= sample_count && next_sample(scan))
        continue;
}

struct text {
    struct candidate *candidate;
    struct scan first, opening; // as they stood after the first sample, and after the opening ones
    bool is_conversion;
};

static struct text scan_text(struct heap *heap, struct candidate *candidate, int64_t sample_count)
{
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, heap, candidate->input.file, SOURCE_TEXT);
    struct text text = {candidate, .first.window = &window};
    if (!err && next_sample(&text.first)) {
        text.opening = text.first;
        scan_past(&text.opening, sample_count);
    }
    error_destroy(err); // it is reported when the file is read
    text.first.window = text.opening.window = NULL;
    return text;
}

// Compares the sample in hand with a text's first. Returns whether a later one may yet be it.
static bool look_for(struct text *text, const struct scan *data)
{
    const struct scan *first = &text->first;
    if (first->time_us == UNKNOWN)
        return false;
    text->is_conversion |= first->time_us == data->time_us && (first->tid == data->tid || first->tid == UNKNOWN);
    return !text->is_conversion && data->time_us != UNKNOWN && data->time_us <= first->time_us;
}

// The text may have been made where the programs' symbols were. It is better if it names more and lacks no sample.
static bool is_better(struct heap *heap, const struct text *text, struct scan *data)
{
    if (text->opening.hash != data->hash || text->opening.unnamed_count >= data->unnamed_count ||
        text->opening.frame_count - text->opening.unnamed_count <= data->frame_count - data->unnamed_count)
        return false;
    scan_past(data, INT64_MAX);
    return scan_text(heap, text->candidate, INT64_MAX).opening.sample_count >= data->sample_count;
}

void perf_find_conversions(struct candidate *data, struct candidate *const *others, size_t count)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    VEC(struct text) texts = {0};
    const char *path = file_local_path(data->input.file);
    for (size_t i = 0; path && i < count; i++) {
        if (others[i]->input.reader != &perf_script_reader || others[i]->input.preference)
            continue;
        struct text text = scan_text(&heap, others[i], OPENING_SAMPLES);
        if (text.first.sample_count)
            vec_push(&heap, &texts, text);
    }
    CLEANUP(perf_run_deinit) struct perf_run run = {0};
    struct error *err = texts.count ? perf_run_start(&run, &heap, path) : NULL;
    bool started = texts.count && !err;
    error_destroy(err); // without perf only the texts can be read
    if (!started)
        return;
    struct scan scan = {.window = &run.text};
    for (bool looking = true; (looking || scan.sample_count <= OPENING_SAMPLES) && next_sample(&scan);) {
        looking = false;
        VEC_EACH (text, &texts)
            looking |= look_for(text, &scan);
    }
    VEC_EACH (text, &texts) {
        // A text without times is known by the addresses of its opening samples.
        if (text->is_conversion || (text->first.time_us == UNKNOWN && scan.hash && text->opening.hash == scan.hash)) {
            text->candidate->identity = data->identity;
            text->candidate->input.preference = is_better(&heap, text, &scan) ? BEFORE_DATA : AFTER_DATA;
        }
    }
}
