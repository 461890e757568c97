#include "read/experiment/progress.h"

#include "base/arith.h"
#include "base/map.h"
#include "base/text.h"
#include "io/xml.h"
#include "read/experiment/layout.h"

static bool is(const struct xml_element *element, const char *name) { return strcmp(element->name, name) == 0; }

static int64_t number_in(const char *text)
{
    int64_t number;
    return text && text_to_integer(bytes_trim(bytes_of(text)), &number) && number >= 0 ? number : UNKNOWN;
}

// Gives the list that the element starts, or null.
static struct listed_runs *take_section(struct progress_file *progress, const struct xml_element *element)
{
    if (is(element, "configHash"))
        progress->config_hash = element->text;
    else if (is(element, "formatVersion"))
        progress->version = number_in(element->text);
    else if (is(element, "seed"))
        progress->seed = number_in(element->text);
    else if (is(element, "configPath"))
        progress->config_path = element->text;
    else if (is(element, "workingDir"))
        progress->directory = element->text;
    progress->unclosed |= is(element, "unclosed");
    return is(element, "runsDone") ? &progress->done : is(element, "runsToRun") ? &progress->left : NULL;
}

static void take_field(struct listed_run *run, const struct xml_element *element)
{
    if (is(element, "device"))
        run->device = element->text;
    else if (is(element, "path"))
        run->subject = element->text;
    else if (is(element, "browser"))
        run->browser = element->text;
    else if (is(element, "runCount"))
        run->repetition = number_in(element->text);
}

static struct error *check_runs(const struct listed_runs *runs, const char *list, struct map *seen)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct listed_run *run = &runs->items[i];
        if (run->id == UNKNOWN || run->repetition == UNKNOWN || !run->device || !run->subject)
            return error_new("run %zu of <%s> lacks a valid runId, device, path or runCount", i + 1, list);
        if ((*map_at(seen, (uint64_t)run->id))++)
            return error_new("runId %lld is there twice", (long long)run->id);
    }
    return NULL;
}

struct error *progress_file_read(struct heap *heap, struct file_ref file, struct progress_file *progress)
{
    *progress = (struct progress_file){.system = file_beside(heap, file, DATA_FOLDER).system, .seed = UNKNOWN};
    struct xml_elements elements = {0};
    struct error *err = xml_read(heap, file, "runId", &elements);
    if (err)
        return err;
    struct listed_runs *runs = NULL;
    VEC_EACH (element, &elements) {
        if (element->depth == 1)
            runs = take_section(progress, element);
        else if (element->depth == 2 && runs)
            vec_push(heap, runs, (struct listed_run){number_in(element->attribute), UNKNOWN, NULL, NULL, ""});
        else if (element->depth == 3 && runs && runs->count)
            take_field(vec_last(runs), element);
    }
    vec_free(heap, &elements);
    if (!progress->config_hash)
        return error_new("it has no <configHash>, so it is not an experiment's progress");
    if (progress->version == UNKNOWN || progress->version > PROGRESS_VERSION)
        return error_new("a later version of tracelode wrote it");
    CLEANUP(map_deinit) struct map seen = {.heap = heap};
    err = check_runs(&progress->done, "runsDone", &seen);
    err = err ? err : check_runs(&progress->left, "runsToRun", &seen);
    return !err && heap_failed(heap) ? error_no_memory() : err;
}
