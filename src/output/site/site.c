// Adds a report under a free folder name, appends it to a list in the repository, and rebuilds the indexes from that.
#include "output/site/site.h"

#include "output/page/html.h"
#include "output/style.h"

// After its first line, it has a line for each report, the oldest first: folder, date and name, between tabs.
#define LIST_PATH "reports/list.tsv"
#define LIST_HEAD "tracelode reports 1"
#define INDEX_MARK "<meta name=\"generator\" content=\"tracelode index\">"

enum { LONGEST_FOLDER = 60 };

struct site_report {
    struct bytes folder, date, name;
};

struct site_reports {
    struct site_report *items;
    size_t count, capacity;
};

// Safe in a path and in an address, on every system.
static const char *folder_for(struct heap *heap, struct bytes name)
{
    struct buffer folder = {.heap = heap};
    for (size_t i = 0; i < name.size && folder.count < LONGEST_FOLDER; i++) {
        char c = name.data[i], lower = (char)(c | 0x20);
        if (is_digit(c) || (lower >= 'a' && lower <= 'z'))
            buffer_add_char(&folder, is_digit(c) ? c : lower);
        else if (folder.count && *vec_last(&folder) != '-')
            buffer_add_char(&folder, '-');
    }
    folder.count -= folder.count && *vec_last(&folder) == '-';
    return folder.count ? buffer_text(&folder) : "report";
}

static struct error *read_list(struct heap *heap, struct working_copy *copy, struct site_reports *reports)
{
    struct bytes rest, line;
    struct error *err = repository_read(heap, copy, LIST_PATH, &rest);
    if (err || !bytes_split(&rest, '\n', &line))
        return err;
    if (bytes_starts(line, "\xef\xbb\xbf"))
        line = bytes_after(line, 3);
    if (!bytes_is(bytes_trim(line), LIST_HEAD))
        return error_new("%s does not start with '%s': a newer tracelode or another program wrote it", LIST_PATH,
                         LIST_HEAD);
    for (size_t number = 2; bytes_split(&rest, '\n', &line); number++) {
        struct site_report report;
        if (!(line = bytes_trim(line)).size)
            continue;
        if (!bytes_split(&line, '\t', &report.folder) || !bytes_split(&line, '\t', &report.date) || !line.data)
            return error_new("%s: line %zu: it needs a folder, a date and a name, between tabs", LIST_PATH, number);
        report.name = line;
        vec_push(heap, reports, report);
    }
    return NULL;
}

static struct error *write_list(struct heap *heap, struct working_copy *copy, const struct site_reports *reports)
{
    struct buffer text = {.heap = heap};
    buffer_add_text(&text, LIST_HEAD "\n");
    VEC_EACH (report, reports)
        buffer_format(&text, "%.*s\t%.*s\t%.*s\n", BYTES_ARG(report->folder), BYTES_ARG(report->date),
                      BYTES_ARG(report->name));
    return heap_failed(heap) ? error_no_memory() : repository_write(copy, LIST_PATH, buffer_bytes(&text));
}

static const char index_head[] =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n" INDEX_MARK "\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<link rel=\"icon\" href=\"data:,\">\n"
    "<title>Reports</title>\n<style>\n"
    ":root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }\n"
    "body { max-width: 44rem; margin: 3rem auto; padding: 0 1rem }\n"
    "ol { list-style: none; padding: 0 }\n"
    "li { display: flex; justify-content: space-between; gap: 1rem; padding: .7rem 0; border-top: 1px solid #8884 }\n"
    "a { font-weight: 600; text-decoration: none; overflow-wrap: anywhere }\n"
    "span { opacity: .7; white-space: nowrap }\n"
    "</style>\n<h1>Reports</h1>\n<ol>\n";

// GitHub Pages and its like make a folder's front page of these, and an index.html of ours would hide it.
static struct error *has_front_page(struct working_copy *copy, const char *folder, bool *found)
{
    static const char *const patterns[] = {"index.*", "readme", "readme.*", "_config.y*ml"};
    struct error *err = NULL;
    for (size_t i = 0; !err && !*found && i < COUNT_OF(patterns); i++)
        err = repository_has(copy, folder, patterns[i], found);
    return err;
}

// Renews our index in the folder, or adds one if the folder has no front page. `*is_ours` tells whether it did.
static struct error *write_index(struct heap *heap, struct working_copy *copy, const char *folder,
                                 const char *to_reports, const struct site_reports *reports, bool *is_ours)
{
    const char *path = heap_format(heap, "%sindex.html", folder);
    struct bytes present;
    bool is_taken = false;
    struct error *err = repository_read(heap, copy, path, &present);
    if (!err && !bytes_find(present, INDEX_MARK))
        err = has_front_page(copy, folder, &is_taken);
    *is_ours = !is_taken;
    if (err || is_taken)
        return err;
    struct buffer page = {.heap = heap};
    buffer_add_text(&page, index_head);
    for (size_t i = reports->count; i-- > 0;) {
        buffer_format(&page, "<li><a href=\"./%s", to_reports);
        html_add_text(&page, reports->items[i].folder);
        buffer_add_text(&page, "/index.html\">");
        html_add_text(&page, reports->items[i].name);
        buffer_add_text(&page, "</a> <span>");
        html_add_text(&page, reports->items[i].date);
        buffer_add_text(&page, "</span></li>\n");
    }
    buffer_add_text(&page, "</ol>\n</html>\n");
    return heap_failed(heap) ? error_no_memory() : repository_write(copy, path, buffer_bytes(&page));
}

struct error *site_add(void *context, struct working_copy *copy)
{
    struct site_entry *entry = context;
    struct heap *heap = entry->heap;
    struct site_reports reports = {0};
    struct error *err = read_list(heap, copy, &reports);
    const char *stem = folder_for(heap, bytes_of(entry->name)), *folder = stem;
    bool is_taken = true;
    for (size_t number = 1; !err && is_taken; number++) {
        folder = number > 1 ? heap_format(heap, "%s-%zu", stem, number) : stem;
        err = repository_has(copy, "reports", folder, &is_taken);
    }
    entry->path = heap_format(heap, "reports/%s/index.html", folder);
    struct buffer name = {.heap = heap};
    text_add_printable(&name, bytes_of(entry->name));
    vec_push(heap, &reports, (struct site_report){bytes_of(folder), bytes_of(entry->date), buffer_bytes(&name)});
    bool is_beside = false, is_at_top = false;
    err = err ? err : write_list(heap, copy, &reports);
    err = err ? err : write_index(heap, copy, "reports/", "", &reports, &is_beside);
    err = err ? err : write_index(heap, copy, "", "reports/", &reports, &is_at_top);
    // Where both front pages are the user's own, only the host knows what it serves for a folder.
    struct buffer page = {.heap = heap};
    html_add_with_index(&page, entry->page, is_beside ? "../index.html" : is_at_top ? "../../index.html" : "../");
    return err ? err : heap_failed(heap) ? error_no_memory() : repository_write(copy, entry->path, buffer_bytes(&page));
}
