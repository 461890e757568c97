// `compat esmf-profiler`: that tool's options and the files that it wrote, with our page as index.html.
#include "analyze/spans/spans.h"
#include "base/sort.h"
#include "base/text.h"
#include "cli/shared/page.h"
#include "output/escape.h"
#include "output/site/repository.h"
#include "pipeline/redact/tables.h"

#include <pwd.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// ---- data/load_balance.json, from the table `regions`

// A larger number in a worker's name is not taken for its PET: the gap up to it would be written out in zeros.
enum { MOST_PETS = 1 << 24 };

struct pet_total {
    int64_t pet, total_ns;
};

struct balance_region {
    VEC(struct pet_total) totals;
    VEC(uint32_t) children;
    int64_t first_pet, last_pet, sum_ns;
    bool has_pets;
};

static void widen(struct balance_region *region, int64_t pet)
{
    region->first_pet = region->has_pets ? min_i64(region->first_pet, pet) : pet;
    region->last_pet = region->has_pets ? max_i64(region->last_pet, pet) : pet;
    region->has_pets = true;
}

static void gather(const struct table *table, struct heap *heap, struct balance_region *regions)
{
    int64_t worker = UNKNOWN, pet = -1;
    TABLE_EACH (const struct regions_row, row, table) {
        int64_t number;
        if (row->worker != worker)
            pet = text_to_integer(table_text(table, row->worker), &number) && number >= 0 && number < MOST_PETS
                      ? number
                      : pet + 1;
        worker = row->worker;
        struct balance_region *region = &regions[row->path],
                              *parent = &regions[pathtree_node(&table->paths, (uint32_t)row->path).parent];
        if (!region->totals.count)
            vec_push(heap, &parent->children, (uint32_t)row->path);
        vec_push(heap, &region->totals, (struct pet_total){pet, row->total_ns});
        accumulate(&region->sum_ns, row->total_ns);
        widen(region, pet);
        widen(parent, pet);
    }
}

static bool is_greater(const void *a, const void *b, const void *context)
{
    const struct balance_region *regions = context;
    return regions[*(const uint32_t *)a].sum_ns > regions[*(const uint32_t *)b].sum_ns;
}

// To five decimals, without the zeros that end them.
static void add_seconds(struct buffer *out, int64_t ns)
{
    int64_t units = ns / 10000 + (ns % 10000 >= 5000);
    buffer_format(out, "%lld.%05lld", (long long)(units / 100000), (long long)(units % 100000));
    while (out->count > 2 && out->items[out->count - 1] == '0' && out->items[out->count - 2] != '.')
        out->count--;
}

static void add_key(const struct table *table, const struct strpool *names, struct heap *heap, uint32_t path,
                    struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer key = {.heap = heap};
    buffer_add_text(&key, path ? "/TOP/" : "/TOP");
    if (path)
        pathtree_write(&table->paths, names, path, &key);
    VEC_EACH (c, &key)
        *c = *c == ';' ? '/' : *c;
    add_json_string(out, buffer_bytes(&key));
}

static void add_children(const struct table *table, const struct strpool *names, struct heap *heap,
                         const struct balance_region *regions, struct balance_region *parent, struct buffer *out)
{
    size_t count = (size_t)(parent->last_pet - parent->first_pet) + 1;
    int64_t *totals_ns = HEAP_ARRAY(heap, int64_t, count);
    if (!totals_ns)
        return;
    buffer_add_text(out, ": {\"xvals\": [");
    for (size_t i = 0; i < count; i++)
        buffer_format(out, "%s%lld", i ? ", " : "", (long long)parent->first_pet + (long long)i);
    buffer_add_text(out, "], \"yvals\": [");
    vec_sort(heap, &parent->children, is_greater, regions);
    VEC_EACH (child, &parent->children) {
        memset(totals_ns, 0, count * sizeof *totals_ns);
        VEC_EACH (total, &regions[*child].totals)
            accumulate(&totals_ns[total->pet - parent->first_pet], total->total_ns);
        buffer_add_text(out, child == parent->children.items ? "{\"name\": " : ", {\"name\": ");
        add_json_string(out, strpool_get(names, pathtree_node(&table->paths, *child).name));
        buffer_add_text(out, ", \"data\": [");
        for (size_t i = 0; i < count; i++) {
            buffer_repeat(out, ", ", i > 0);
            add_seconds(out, totals_ns[i]);
        }
        buffer_add_text(out, "]}");
    }
    buffer_add_text(out, "]}");
    heap_free(heap, totals_ns);
}

// Writes, for the root and each path that has children, the children's seconds on every PET from its first to its last.
// Workers whose names are not numbers count from 0 in their order. `renaming` may be null.
static void load_balance_write(const struct table *table, const struct renaming *renaming, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct strpool names = renaming_apply_all(renaming, &table->strings, &heap);
    struct balance_region *regions =
        heap_failed(&heap) ? NULL : HEAP_ARRAY(&heap, struct balance_region, pathtree_size(&table->paths));
    if (regions)
        gather(table, &heap, regions);
    buffer_add_char(out, '{');
    for (uint32_t path = 0, written = 0; regions && path < pathtree_size(&table->paths); path++) {
        if (!regions[path].children.count)
            continue;
        buffer_repeat(out, ", ", written++ > 0);
        add_key(table, &names, &heap, path, out);
        add_children(table, &names, &heap, regions, &regions[path], out);
    }
    buffer_add_text(out, "}\n");
    if (heap_failed(&heap))
        heap_fail(out->heap);
}

// ---- The command

static const struct option tracedir_option = {"tracedir", 't', "TRACEDIR", "The folder with the trace or the profile.",
                                              false};
static const struct option title_option = {"name", 'n', "NAME", "The title: letters, digits, spaces, '_', '-' and '.'.",
                                           false};
static const struct option outdir_option = {"outdir", 'o', "OUTDIR", "The folder for index.html and data/.", false};
static const struct option push_option = {"push", 'p', "GIT_URL",
                                          "Also push the site to <login name>/<NAME>/ in this repository.", false};
static const struct option verbose_option = {"verbose", 'v', NULL, "Name each file that is written.", true};
static const struct option serve_option = {"serve", 's', NULL, "Then serve the site, until Ctrl-C.", false};
static const struct option_group own_options = {
    "Options", (const struct option *const[]){&tracedir_option, &title_option, &outdir_option, &push_option,
                                              &verbose_option, &serve_option, &host_option, &port_option,
                                              &max_size_option, &keep_private_option, &no_args_option, NULL}};

enum { FILE_SITE, FILE_LOAD_BALANCE, FILE_PAGE, FILE_COUNT };
static const char *const file_names[FILE_COUNT] = {"data/site.json", "data/load_balance.json", "index.html"};

struct esmf_site {
    struct report report; // first, so that its listener and ours share a context
    struct listener listener;
    struct call *call;
    const char *name;
    struct buffer load_balance;
    struct bytes files[FILE_COUNT];
};

static struct error *run_done(void *context, const struct run_result *result)
{
    struct esmf_site *site = context;
    struct error *err = site->listener.run_done(context, result);
    if (err)
        return err;
    if (!site->load_balance.count)
        load_balance_write(page_table(result, "regions"), vec_last(&site->report.runs)->renaming, &site->load_balance);
    if (bytes_is(bytes_trim(buffer_bytes(&site->load_balance)), "{}"))
        console_warn(site->call->console, "the input has no timings for each PET, so load_balance.json is empty");
    return NULL;
}

static struct error *check_options(const struct call *call)
{
    const struct option *const required[] = {&tracedir_option, &title_option, &outdir_option};
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (!call_value(call, required[i]) || !*call_value(call, required[i]))
            return error_usage("esmf-profiler needs -%c %s", required[i]->letter, required[i]->value);
    if (call->operands.count)
        return error_usage("esmf-profiler takes only options, not '%s'", call->operands.items[0]);
    const char *name = call_value(call, &title_option);
    bool is_plain = strspn(name, ". ") < strlen(name);
    for (const char *c = name; *c; c++)
        is_plain &= is_digit(*c) || (unsigned char)((*c | 0x20) - 'a') < 26 || strchr("_-. ", *c);
    return is_plain ? NULL
                    : error_usage("the name may have only letters, digits, spaces, '_', '-' and '.', not '%s'", name);
}

static const char *local_time_now(struct heap *heap)
{
    char text[32];
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", localtime_r(&now.tv_sec, &parts));
    return heap_format(heap, "%s.%06ld", text, now.tv_nsec / 1000);
}

static struct error *make_files(struct esmf_site *site, struct read_session *session)
{
    struct heap *heap = site->call->heap;
    const char *timestamp = local_time_now(heap);
    struct error *err = page_report_begin(&site->report, session, site->name, call_value(site->call, &push_option));
    if (err)
        return err;
    site->report.date = heap_format(heap, "%.16s", timestamp);
    struct listener listener = site->listener = report_listen(&site->report, &session->pipeline);
    listener.run_done = run_done;
    if ((err = page_report_read(&site->report, session, listener)))
        return err;
    if (site->report.runs.count > 1)
        console_warn(site->call->console, "there are %zu runs; the page has them all, and %s the first",
                     site->report.runs.count, file_names[FILE_LOAD_BALANCE]);
    struct buffer site_json = {.heap = heap};
    buffer_add_text(&site_json, "{\"name\": ");
    add_json_string(&site_json, bytes_of(site->report.title));
    buffer_format(&site_json, ", \"timestamp\": \"%s\"}\n", timestamp);
    site->files[FILE_SITE] = buffer_bytes(&site_json);
    site->files[FILE_LOAD_BALANCE] = buffer_bytes(&site->load_balance);
    return page_report_text(&site->report, site->call, &site->files[FILE_PAGE]);
}

static struct error *write_files(const struct esmf_site *site, const char *folder)
{
    struct call *call = site->call;
    struct error *err = outfile_make_folders(heap_format(call->heap, "%s/data", folder));
    // The page needs nothing from it, but scripts copy it.
    err = err ? err : outfile_make_folders(heap_format(call->heap, "%s/static", folder));
    for (size_t i = 0; !err && i < FILE_COUNT; i++) {
        const char *path = heap_format(call->heap, "%s/%s", folder, file_names[i]);
        if (!(err = outfile_write(path, site->files[i])) && (i == FILE_PAGE || call_value(call, &verbose_option)))
            console_note(call->console, "wrote %s", path);
    }
    return err;
}

// As Python's getpass.getuser() finds it.
static const char *login_name(void)
{
    static const char *const variables[] = {"LOGNAME", "USER", "LNAME", "USERNAME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && *name)
            return name;
    }
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_name : "unknown";
}

static struct error *copy_files(void *context, struct working_copy *copy)
{
    const struct esmf_site *site = context;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < FILE_COUNT; i++)
        err = repository_write(copy, heap_format(site->call->heap, "%s/%s/%s", login_name(), site->name, file_names[i]),
                               site->files[i]);
    return err;
}

static bool answer_file(void *context, struct http_request question, bool may_wait, struct http_response *answer)
{
    const struct esmf_site *site = context;
    (void)may_wait;
    for (size_t i = 0; i < FILE_COUNT; i++) {
        if (bytes_is(question.path, file_names[i]) || (i == FILE_PAGE && !question.path.size)) {
            answer->type = i == FILE_PAGE ? "text/html; charset=utf-8" : "application/json";
            buffer_add(&answer->body, site->files[i]);
            return true;
        }
    }
    answer_failure(answer, 404, "There is nothing at this address.");
    return true;
}

static struct error *run(struct call *call)
{
    const char *trace = call_value(call, &tracedir_option), *address = call_value(call, &push_option);
    struct esmf_site site = {.call = call, .name = call_value(call, &title_option), .load_balance.heap = call->heap};
    CLEANUP(read_session_deinit) struct read_session session = {0};
    struct error *err = check_options(call);
    err = err ? err : read_session_open(&session, call, (struct texts){&trace, 1});
    err = err ? err : make_files(&site, &session);
    report_deinit(&site.report);
    err = err ? err : write_files(&site, call_value(call, &outdir_option));
    if (!err && address) {
        const char *message = heap_format(call->heap, "Add the profile %s/%s", login_name(), site.name);
        if (!(err = repository_push(&(struct repository_change){address, NULL, message, copy_files, &site})))
            console_note(call->console, "pushed %s/%s/", login_name(), site.name);
    }
    return err || !call_value(call, &serve_option) ? err : page_serve(call, (struct http_service){&site, answer_file});
}

const struct command esmf_profiler_command = {
    .name = "compat esmf-profiler",
    .operands = "-t TRACEDIR -n NAME -o OUTDIR",
    .purpose = "Writes a site for an ESMF trace, as esmf-profiler did.",
    .about = "OUTDIR gets index.html, data/site.json and data/load_balance.json. -s listens on 127.0.0.1 unless --host "
             "says otherwise, and prints an address with a random token, without which nothing is sent.",
    .groups = {&own_options},
    .examples = {{"esmf-profiler -t traceout -n 'My run' -o site -s", "Writes the site and serves it on port 8000."}},
    .run = run,
};
