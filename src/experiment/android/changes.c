// Lasting changes to a device. The journal has how things were before each is made, so a resumed experiment can still
// put them back.
#include "base/child.h"
#include "experiment/android/platform.h"
#include "experiment/android/replies.h"
#include "experiment/core/inventory.h"
#include "experiment/core/words.h"
#include "read/experiment/layout.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char *key_of(struct trial *trial, const char *what)
{
    return heap_format(&trial->heap, "%s/%s", trial->target->config->name, what);
}

// Null if it has not been changed.
static const char *before(struct trial *trial, const char *what)
{
    return journal_change(&trial->experiment->journal, key_of(trial, what));
}

// What an earlier process noted stands, since what we see now is its change.
static struct error *note(struct trial *trial, const char *what, const char *value)
{
    return before(trial, what) ? NULL : journal_note_change(&trial->experiment->journal, key_of(trial, what), value);
}

static struct error *undo(struct trial *trial, const char *what, const char *line)
{
    struct error *err = adb_must(trial->target, &trial->heap, NULL, "%s", line);
    return err ? err : journal_note_change(&trial->experiment->journal, key_of(trial, what), NULL);
}

// ---- The log's size

struct error *change_log_size(struct trial *trial)
{
    struct adb_reply reply;
    struct error *err = adb_shell(trial->target, &trial->heap, &reply, "logcat -g");
    // "main: ring buffer is 256 KiB (…", or "256Kb" on older versions.
    struct bytes size = text_after(reply.text, "ring buffer is "), unit = size;
    while (unit.size && (is_digit(unit.data[0]) || unit.data[0] == ' '))
        unit = bytes_after(unit, 1);
    if (!err && !isnan(leading_number(size)) && (bytes_starts(unit, "K") || bytes_starts(unit, "M")))
        err = note(trial, "logcat", heap_format(&trial->heap, "%.0f%c", leading_number(size), unit.data[0]));
    long long wanted_kb = trial->target->config->android->logcat_kb;
    err = err ? err : adb_shell(trial->target, &trial->heap, &reply, "logcat -G %lldK", wanted_kb);
    if (!err && reply.status)
        experiment_warn(trial->experiment, "%s: the log cannot have %lld KB; try a smaller logcat_buffer_size",
                        trial->target->config->name, wanted_kb);
    return err;
}

// ---- Charging

static const char *as_root(struct heap *heap, const char *line)
{
    return heap_format(heap, "su -c %s", shell_word(heap, line));
}

static const char *charging_line(struct trial *trial, const char *value)
{
    struct heap *heap = &trial->heap;
    return as_root(heap, heap_format(heap, "echo %s > %s", shell_word(heap, value),
                                     shell_word(heap, trial->target->config->android->charging_file)));
}

// Android Runner notes nothing, so after it was killed the value to go back to can only be inferred.
static const char *opposite_of(const char *value)
{
    static const char *const pairs[] = {"0", "1", "enabled", "disabled"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (strcmp(value, pairs[i]) == 0)
            return pairs[i ^ 1];
    return value;
}

struct error *change_charging(struct trial *trial)
{
    struct heap *heap = &trial->heap;
    const struct android_device_config *device = trial->target->config->android;
    const struct journal *journal = &trial->experiment->journal;
    struct bytes text;
    struct error *err = adb_must(trial->target, heap, &text, "%s",
                                 as_root(heap, heap_format(heap, "cat %s", shell_word(heap, device->charging_file))));
    const char *value = heap_text(heap, bytes_trim(text));
    if (journal->is_resumed && !journal->progress.version && strcmp(value, device->charging_off) == 0)
        value = opposite_of(value);
    err = err ? err : note(trial, "charging", value);
    err = err ? err : adb_must(trial->target, heap, NULL, "%s", charging_line(trial, device->charging_off));
    return err ? error_prefix(err, "root_disable_charging") : NULL;
}

// ---- Location

// A command for each provider: in a list, some versions of Android want a sign before each and others only one.
#define PROVIDERS "secure location_providers_allowed"

struct error *change_location(struct trial *trial)
{
    const json_t *needs = json_object_get(trial->target->config->android->location_needs, trial->app);
    bool with_network = false;
    for (size_t i = 0; i < json_array_size(needs); i++)
        with_network |= strcasecmp(json_string_value(json_array_get(needs, i)), location_setting_names[0]) == 0;
    if (!json_array_size(needs))
        return NULL;
    struct bytes allowed;
    struct error *err = adb_must(trial->target, &trial->heap, &allowed, "settings get " PROVIDERS);
    bool adds_gps = !bytes_find(allowed, "gps"), adds_network = with_network && !bytes_find(allowed, "network");
    if (!err && (adds_gps || adds_network))
        err = note(trial, "location", !adds_network ? "-gps" : adds_gps ? "-gps,network" : "-network");
    return err ? err
               : adb_must(trial->target, &trial->heap, NULL, "settings put " PROVIDERS " +gps%s",
                          with_network ? "; settings put " PROVIDERS " +network" : "");
}

struct error *undo_location(struct trial *trial)
{
    const char *removal = before(trial, "location");
    if (removal && strchr(removal, ','))
        return undo(trial, "location", "settings put " PROVIDERS " -gps; settings put " PROVIDERS " -network");
    return removal ? undo(trial, "location",
                          heap_format(&trial->heap, "settings put " PROVIDERS " %s", shell_word(&trial->heap, removal)))
                   : NULL;
}

// ---- Packages

static struct error *install(struct trial *trial, const char *const *files, size_t count)
{
    struct heap *heap = &trial->heap;
    VEC(const char *) words = {0};
    const char *options[] = {count > 1 ? "install-multiple" : "install", "-r", "-g", "-t"};
    for (size_t i = 0; i < COUNT_OF(options) + count; i++)
        vec_push(heap, &words, i < COUNT_OF(options) ? options[i] : files[i - COUNT_OF(options)]);
    struct bytes text = BYTES("");
    struct error *err =
        vec_push(heap, &words, NULL) ? adb_transfer(trial->target, heap, words.items, &text) : error_no_memory();
    if (!err && !line_after(text, "Success").data)
        err = error_new("%s: adb install: %.*s", trial->target->config->name, BYTES_ARG(bytes_trim(text)));
    return err;
}

// An XAPK file is a zip archive of an app's split APKs.
static struct error *install_bundle(struct trial *trial, const char *file)
{
    struct heap *heap = &trial->heap;
    const char *temporary = getenv("TMPDIR");
    char *folder = (char *)heap_format(heap, "%s/tracelode-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (heap_failed(heap) || !mkdtemp(folder))
        return error_system(errno, "cannot make a folder to unpack %s in", file);
    struct child_plan plan = {.argv = (const char *[]){"unzip", "-q", "-j", "-o", file, "*.apk", "-d", folder, NULL},
                              .own_group = true};
    struct child_result result = {.output.heap = heap, .errors.heap = heap};
    struct error *err = child_run(plan, BYTES(""), 600 * SECOND_NS, &result);
    struct name_list apks = folder_names(heap, folder, false);
    if (!err && (result.status || !apks.count))
        err = error_new("cannot unpack %s: %.*s", file, BYTES_ARG(bytes_trim(buffer_bytes(&result.errors))));
    VEC_EACH (apk, &apks)
        *apk = heap_format(heap, "%s/%s", folder, *apk);
    err = err ? err : install(trial, apks.items, apks.count);
    error_destroy(inventory_restore(&(struct inventory){.paths.heap = heap}, folder));
    rmdir(folder);
    return err;
}

static const struct subject **source_of(struct phone *phone, const char *package)
{
    VEC_EACH (source, &phone->installed)
        if (*source && strcmp((*source)->package, package) == 0)
            return source;
    return NULL;
}

static struct error *is_listed(struct trial *trial, const char *package, bool *listed)
{
    struct bytes listing;
    struct error *err = adb_must(trial->target, &trial->heap, &listing, "pm list packages");
    *listed = packages_have(listing, package);
    return err;
}

static const char *package_key(struct trial *trial, const char *package)
{
    return heap_format(&trial->heap, "package/%s", package);
}

struct error *undo_package(struct trial *trial, const char *package)
{
    const struct subject **source = source_of(trial->target->phone, package);
    if (source)
        *source = NULL;
    const char *what = package_key(trial, package);
    bool listed;
    if (!before(trial, what))
        return NULL;
    struct error *err = is_listed(trial, package, &listed);
    if (!err && listed)
        err = adb_transfer(trial->target, &trial->heap, (const char *[]){"uninstall", package, NULL}, NULL);
    return err ? err : journal_note_change(&trial->experiment->journal, key_of(trial, what), NULL);
}

struct error *change_package(struct trial *trial)
{
    const struct subject *subject = trial->variant->subject;
    struct phone *phone = trial->target->phone;
    const struct subject **source = source_of(phone, subject->package);
    if (source && *source == subject)
        return NULL;
    // Two files may be versions of one package, and Android does not install an older over a newer.
    bool listed = false;
    struct error *err = undo_package(trial, subject->package);
    err = err ? err : is_listed(trial, subject->package, &listed);
    if (listed)
        experiment_warn(trial->experiment, "%s has %s already; it is replaced, and will stay installed",
                        trial->target->config->name, subject->package);
    err = err || listed ? err : note(trial, package_key(trial, subject->package), "absent");
    if (!err && strcasecmp(strrchr(subject->name, '.'), ".xapk") == 0)
        err = install_bundle(trial, subject->android->package_file);
    else if (!err)
        err = install(trial, &subject->android->package_file, 1);
    if (!err && !(err = is_listed(trial, subject->package, &listed)) && !listed)
        err = error_new("%s was installed, but there is no package %s; the file must be named after its package",
                        subject->name, subject->package);
    if (!err)
        vec_push(&trial->experiment->heap, &phone->installed, subject);
    return err;
}

void undo_changes(struct trial *trial, struct error **err)
{
    struct experiment *experiment = trial->experiment;
    struct heap *heap = &trial->heap;
    if (before(trial, "charging") && trial->target->config->android->charging_file)
        experiment_keep_error(experiment, err,
                              undo(trial, "charging", charging_line(trial, before(trial, "charging"))));
    experiment_keep_error(experiment, err, undo_location(trial));
    VEC_EACH (subject, &experiment->config.subjects)
        if (subject->android->package_file)
            experiment_keep_error(experiment, err, undo_package(trial, subject->package));
    // A device that would not let the log grow need not let it shrink.
    struct adb_reply reply;
    const char *size = before(trial, "logcat");
    struct error *lost = size ? adb_shell(trial->target, heap, &reply, "logcat -G %s", shell_word(heap, size)) : NULL;
    experiment_keep_error(experiment, err,
                          lost ? lost : journal_note_change(&experiment->journal, key_of(trial, "logcat"), NULL));
}
