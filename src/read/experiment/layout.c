// Names subjects' folders as Android Runner does, lists folders, and reads progress.xml from a flat list of its
// elements.
#include "read/experiment/layout.h"

#include "base/arith.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"
#include "io/xml.h"

// ---- Folders

// A file's name has at most 255 bytes.
enum { LONGEST_SLUG = 240 };

const char *slugs_add(struct slugs *slugs, const char *subject)
{
    struct heap *heap = slugs->taken.heap;
    struct buffer slug = {.heap = heap};
    for (bool gap = false; *subject && slug.count < LONGEST_SLUG; subject++) {
        char c = *subject >= 'A' && *subject <= 'Z' ? *subject - 'A' + 'a' : *subject;
        bool kept = (c >= 'a' && c <= 'z') || is_digit(c) || c == '_';
        buffer_repeat(&slug, "-", kept && gap && slug.count);
        buffer_add(&slug, (struct bytes){&c, kept});
        gap = !kept;
    }
    const char *plain = slug.count ? buffer_text(&slug) : "subject", *name = plain;
    uint32_t id = strpool_find(&slugs->taken, bytes_of(plain));
    while (strpool_find(&slugs->taken, bytes_of(name)))
        name = heap_format(heap, "%s-%llu", plain, (unsigned long long)(*map_at(&slugs->tries, id) += 1) + 1);
    strpool_intern(&slugs->taken, bytes_of(name));
    return name;
}

static bool name_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return text_compare_natural(bytes_of(*(const char *const *)a), bytes_of(*(const char *const *)b)) < 0;
}

struct name_list folder_names_in(struct heap *heap, struct file_ref folder, bool of_folders)
{
    struct name_list names = {0};
    struct folder_entries entries = {0};
    file_list(folder, heap, &entries);
    VEC_EACH (entry, &entries) {
        if (entry->type == FILE_TYPE_UNKNOWN || entry->type == FILE_TYPE_LINK)
            entry->type = file_type_of(file_below(heap, folder, entry->name));
        if (entry->type == (of_folders ? FILE_TYPE_FOLDER : FILE_TYPE_REGULAR))
            vec_push(heap, &names, entry->name);
    }
    vec_free(heap, &entries);
    vec_sort(heap, &names, name_before, NULL);
    return names;
}

struct name_list folder_names(struct heap *heap, const char *folder, bool of_folders)
{
    return folder_names_in(heap, (struct file_ref){folder}, of_folders);
}

// ---- progress.xml

static bool has_name(const struct xml_element *element, const char *name) { return strcmp(element->name, name) == 0; }

static int64_t number_in(const char *text)
{
    int64_t number;
    return text && text_to_integer(bytes_trim(bytes_of(text)), &number) && number >= 0 ? number : UNKNOWN;
}

// Gives the list that the element starts, or null.
static struct listed_runs *take_section(struct progress_file *progress, const struct xml_element *element)
{
    if (has_name(element, "configHash"))
        progress->config_hash = element->text;
    else if (has_name(element, "formatVersion"))
        progress->version = number_in(element->text);
    else if (has_name(element, "seed"))
        progress->seed = number_in(element->text);
    else if (has_name(element, "configPath"))
        progress->config_path = element->text;
    else if (has_name(element, "workingDir"))
        progress->directory = element->text;
    progress->unclosed |= has_name(element, "unclosed");
    return has_name(element, "runsDone") ? &progress->done : has_name(element, "runsToRun") ? &progress->left : NULL;
}

static void take_field(struct listed_run *run, const struct xml_element *element)
{
    if (has_name(element, "device"))
        run->device = element->text;
    else if (has_name(element, "path"))
        run->subject = element->text;
    else if (has_name(element, "browser"))
        run->browser = element->text;
    else if (has_name(element, "runCount"))
        run->repetition = number_in(element->text);
}

static struct error *check_runs(const struct listed_runs *runs, const char *list, struct map *seen)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct listed_run *run = &runs->items[i];
        if (run->id == UNKNOWN || run->repetition == UNKNOWN || !run->device || !run->subject)
            return error_new("run %zu of <%s> lacks a valid runId, device, path or runCount", i + 1, list);
        if ((*map_at(seen, (uint64_t)run->id))++)
            return error_new("runId %lld appears twice", (long long)run->id);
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
