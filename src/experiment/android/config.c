// Reads Android Runner's keys: devices and their serials, apps, pages and browsers, adb and USB.
#include "experiment/android/config.h"

#include "experiment/core/words.h"
#include "io/source.h"

const char *const location_setting_names[] = {"location_high_accuracy", "location_gps_only", NULL};

static const struct browser browsers[] = {
    {"chrome", "com.android.chrome", "com.google.android.apps.chrome.Main",
     "com.google.android.apps.chrome.IntentDispatcher"},
    {"firefox", "org.mozilla.firefox", "org.mozilla.gecko.BrowserApp", "org.mozilla.gecko.BrowserApp"},
    {"opera", "com.opera.browser", "com.opera.Opera", "com.opera.Opera"},
};

static void parse_browsers(struct config *config, struct section *top)
{
    const char *names[COUNT_OF(browsers) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(browsers); i++)
        names[i] = browsers[i].name;
    struct texts words = section_texts(top, "browsers");
    if (config->type != TYPE_WEB)
        return;
    if (!words.count && section_get(top, "browsers"))
        section_fail(top, "browsers", "the list is empty");
    for (size_t i = 0, seen = 0; i < (words.count ? words.count : 1); i++) {
        int index = words.count ? section_choose(top, "browsers", words.items[i], names) : 0;
        if (seen >> index & 1)
            section_fail(top, "browsers", "'%s' is listed twice", names[index]);
        seen |= (size_t)1 << index;
        vec_push(config->checker.heap, &config->browsers, &browsers[index]);
    }
}

static const char *parse_scalar(struct section *section, const char *key)
{
    const char *text = json_scalar_text(section->checker->heap, section_get(section, key));
    if (section_require(section, key) && !text)
        section_fail(section, key, "it must be a number or text");
    return text;
}

// The script that makes a power monitor feed the device.
static const char *const *parse_power_device(struct section power)
{
    const char **argv = power.object ? HEAP_ARRAY(power.checker->heap, const char *, 5) : NULL;
    if (!argv)
        return NULL;
    section_require(&power, "script_path");
    argv[0] = section_program(&power, "py_path", "python3");
    argv[1] = section_file(&power, "script_path");
    argv[2] = parse_scalar(&power, "vout");
    argv[3] = parse_scalar(&power, "serial_num");
    section_close(&power);
    return argv;
}

static const struct android_device_config *parse_device(struct config *config, struct section section)
{
    struct android_device_config *device = HEAP_ARRAY(config->checker.heap, struct android_device_config, 1);
    if (!device)
        return NULL;
    device->logcat_kb = section_integer(&section, "logcat_buffer_size", 64, 262144, 57344);
    const char *file = section_text(&section, "usb_charging_disabled_file", NULL);
    const char *value = json_scalar_text(config->checker.heap, section_get(&section, "charging_disabled_value"));
    if (section_flag(&section, "root_disable_charging")) {
        section_require(&section, "usb_charging_disabled_file");
        if (section_require(&section, "charging_disabled_value") && !value)
            section_fail(&section, "charging_disabled_value", "it must be a number or text");
        device->charging_file = file;
        device->charging_off = value;
    }
    device->power_on = parse_power_device(section_child(&section, "power_device"));
    struct section needs = section_child(&section, "device_settings_reqs");
    for (void *at = json_object_iter(needs.object); at; at = json_object_iter_next(needs.object, at))
        section_choices(&needs, json_object_iter_key(at), location_setting_names);
    device->location_needs = needs.object;
    section_close(&section);
    return device;
}

// Gives each device the serial that the devices file lists for it.
static void read_serials(struct config *config, const char *path)
{
    struct checker checker = {.heap = config->checker.heap, .file = path};
    struct buffer text = {.heap = checker.heap};
    if ((checker.err = small_file_read((struct file_ref){path, 0}, &text)))
        checker.err = error_prefix(checker.err, "%s", path);
    CLEANUP(json_release) json_t *root = checker_parse(&checker, buffer_bytes(&text));
    struct section serials = section_open(&checker, root, "");
    VEC_EACH (device, &config->devices) {
        struct bytes serial = bytes_trim(bytes_of(section_text(&serials, device->name, "")));
        if (serial.size)
            device->serial = heap_text(checker.heap, serial);
        else if (json_object_get(serials.object, device->name))
            section_fail(&serials, device->name, "it must be a serial, or host:port");
        else
            vec_push(
                checker.heap, &config->checker.warnings,
                heap_format(checker.heap, "%s does not list '%s', so that is tried as a serial", path, device->name));
    }
    if (config->checker.err)
        error_destroy(checker.err);
    else
        config->checker.err = checker.err;
}

static void parse_devices(struct config *config, struct section *top)
{
    section_require(top, "devices");
    struct section devices = section_child(top, "devices");
    for (void *at = json_object_iter(devices.object); at; at = json_object_iter_next(devices.object, at)) {
        const char *name = json_object_iter_key(at);
        struct device_config device = {.name = name, .serial = name};
        if (!is_plain_name(name) || strchr(name, '/') || !name[strspn(name, ".")])
            section_fail(&devices, "", "'%s' cannot be the name of a folder", name);
        device.android = parse_device(config, section_child(&devices, name));
        vec_push(config->checker.heap, &config->devices, device);
    }
    if (!config->devices.count)
        section_fail(top, "devices", "there is no device");
    const char *spec = section_file(top, "devices_spec");
    if (spec || (spec = checker_find(&config->checker, "devices.json")))
        read_serials(config, spec);
}

static void add_package_file(struct config *config, struct section *top, struct subject *subject,
                             struct android_subject *own)
{
    const char *slash = strrchr(subject->name, '/'), *file = slash ? slash + 1 : subject->name,
               *dot = strrchr(file, '.');
    if (!(own->package_file = checker_find(&config->checker, subject->name)))
        section_fail(top, "paths", "there is no file '%s'; an app that is installed belongs in 'apps'", subject->name);
    if (!dot || (strcasecmp(dot, ".apk") != 0 && strcasecmp(dot, ".xapk") != 0))
        section_fail(top, "paths", "'%s' must be named after its package, and end in .apk or .xapk", subject->name);
    subject->package = heap_text(config->checker.heap, dot ? bytes_between(file, dot) : bytes_of(file));
}

static void parse_subjects(struct config *config, struct section *top)
{
    struct texts paths = section_texts(top, "paths"), apps = section_texts(top, "apps");
    struct android_subject *own = HEAP_ARRAY(config->checker.heap, struct android_subject, paths.count + apps.count);
    for (size_t i = 0; own && i < paths.count + apps.count; i++) {
        struct subject subject = {.name = i < paths.count ? paths.items[i] : apps.items[i - paths.count],
                                  .android = &own[i]};
        if (i >= paths.count)
            subject.package = subject.name;
        else if (config->type == TYPE_NATIVE)
            add_package_file(config, top, &subject, &own[i]);
        else
            vec_push(config->checker.heap, &subject.pages, subject.name);
        vec_push(config->checker.heap, &config->subjects, subject);
    }
}

static const char *const *parse_usb_command(struct section *handler, const char *key)
{
    if (!handler->object || !section_require(handler, key) || json_is_array(section_get(handler, key)))
        return section_command(handler, key);
    bool needs_shell;
    const char *const *words = words_split(handler->checker->heap, section_text(handler, key, ""), &needs_shell);
    if (!words)
        section_fail(handler, key, "it is empty, or has a quote that is not closed");
    else if (needs_shell)
        section_warn(handler, key, "no shell runs it, so its special characters are plain text");
    return words;
}

void android_parse_config(struct config *config, struct section *top)
{
    static const char *const obsolete[] = {"systrace_path", "python2_path", "monkeyrunner_path", "monkey_path"};
    for (size_t i = 0; i < COUNT_OF(obsolete); i++)
        section_get(top, obsolete[i]);
    parse_devices(config, top);
    parse_subjects(config, top);
    parse_browsers(config, top);
    struct android_config *android = HEAP_ARRAY(config->checker.heap, struct android_config, 1);
    if (!(config->android = android))
        return;
    android->adb = section_program(top, "adb_path", "adb");
    android->adb_timeout_ns = section_integer(top, "adb_timeout", 1, 86400000, 60000) * 1000000;
    android->clear_data = section_flag(top, "clear_cache");
    android->reset_adb = section_flag(top, "reset_adb_among_runs");
    section_text(top, "powerprofile_path", NULL);
    struct section handler = section_child(top, "usb_handler");
    section_get(&handler, "enable_command"); // so that it is not taken for a misspelling of the other
    android->usb_off = parse_usb_command(&handler, "disable_command");
    android->usb_on = parse_usb_command(&handler, "enable_command");
    section_close(&handler);
}
