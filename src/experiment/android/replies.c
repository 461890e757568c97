// Scans the text of dumpsys, logcat and /proc/stat by key, so that a reply of any Android version, or one that is cut
// short, gives the figures that it has.
#include "experiment/android/replies.h"

#include "base/arith.h"
#include "base/text.h"
#include "io/csv.h"
#include "read/experiment/readings.h"

#include <math.h>
#include <stdio.h>

static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

bool take_word(struct bytes *rest, struct bytes *word)
{
    while (rest->size && is_space(rest->data[0]))
        *rest = bytes_after(*rest, 1);
    for (*word = (struct bytes){rest->data, 0}; rest->size && !is_space(rest->data[0]); word->size++)
        *rest = bytes_after(*rest, 1);
    return word->size;
}

struct bytes text_after(struct bytes text, const char *key)
{
    const char *found = bytes_find(text, key);
    return found ? bytes_between(found + strlen(key), text.data + text.size) : (struct bytes){NULL, 0};
}

struct bytes line_after(struct bytes text, const char *key)
{
    for (struct bytes line; bytes_split(&text, '\n', &line);)
        if (bytes_starts(bytes_trim(line), key))
            return bytes_trim(bytes_after(bytes_trim(line), strlen(key)));
    return (struct bytes){NULL, 0};
}

double leading_number(struct bytes text)
{
    while (text.size && text.data[0] == ' ')
        text = bytes_after(text, 1);
    size_t size = bytes_starts(text, "-");
    for (bool has_point = false; size < text.size; size++) {
        bool is_point = (text.data[size] == '.' || text.data[size] == ',') && !has_point && size + 1 < text.size &&
                        is_digit(text.data[size + 1]);
        if (!is_point && !is_digit(text.data[size]))
            break;
        has_point |= is_point;
    }
    double value = NAN;
    text_to_real((struct bytes){text.data, size}, true, &value);
    return value;
}

bool packages_have(struct bytes listing, const char *package)
{
    for (struct bytes word; take_word(&listing, &word);)
        if (bytes_starts(word, "package:") && bytes_is(bytes_after(word, strlen("package:")), package))
            return true;
    return false;
}

// ---- CPU and memory

struct cpu_ticks proc_stat_ticks(struct bytes text)
{
    enum { IDLE = 3, IOWAIT = 4, COUNTED = 8 }; // the guests' time that follows is part of the user's
    struct cpu_ticks ticks = {0, 0};
    struct bytes line = line_after(text, "cpu "), word;
    int count = 0;
    for (; count < COUNTED && take_word(&line, &word); count++) {
        ticks.total += leading_number(word);
        ticks.busy += count == IDLE || count == IOWAIT ? 0 : leading_number(word);
    }
    return count > IOWAIT ? ticks : (struct cpu_ticks){NAN, NAN};
}

// The counters fall when a core is switched off.
double cpu_pct_between(struct cpu_ticks before, struct cpu_ticks after)
{
    double busy = after.busy - before.busy, total = after.total - before.total;
    return total > 0 && busy >= 0 && busy <= total ? 100 * busy / total : NAN;
}

struct cpuinfo cpuinfo_parse(struct bytes text)
{
    struct bytes window = line_after(text, "CPU usage from");
    struct cpuinfo info = {NAN, fabs(leading_number(window) - leading_number(text_after(window, " to ")))};
    for (struct bytes line; isnan(info.total_pct) && bytes_split(&text, '\n', &line);)
        if (bytes_find(line, "% TOTAL"))
            info.total_pct = leading_number(line);
    return info;
}

// As in "975,532K", where the locale chooses the separator.
static double grouped_number(struct bytes text)
{
    double value = text.size && is_digit(text.data[0]) ? 0 : NAN;
    for (size_t i = 0; i < text.size && (is_digit(text.data[i]) || text.data[i] == ',' || text.data[i] == '.'); i++)
        value = is_digit(text.data[i]) ? value * 10 + (text.data[i] - '0') : value;
    return value;
}

struct meminfo meminfo_parse(struct bytes text)
{
    struct meminfo info = {NAN, leading_number(text_after(text, "TOTAL RSS:")),
                           grouped_number(line_after(text, "Used RAM:"))};
    for (struct bytes line, word; isnan(info.pss_kb) && bytes_split(&text, '\n', &line);)
        if (take_word(&line, &word) && bytes_is(word, "TOTAL"))
            info.pss_kb = leading_number(line);
    return info;
}

// ---- Conditions

static double flag_after(struct bytes text, const char *key)
{
    struct bytes value = line_after(text, key);
    return bytes_is(value, "true") ? 1 : bytes_is(value, "false") ? 0 : NAN;
}

// Android says uAh, but some phones give mAh, and those without a counter give 0.
static double charge_uah(double reported, double level_pct)
{
    enum { LEAST_CAPACITY_UAH = 100000 };
    if (!(reported > 0))
        return NAN;
    return level_pct > 0 && reported * 100 / level_pct < LEAST_CAPACITY_UAH ? reported * 1000 : reported;
}

struct battery battery_parse(struct bytes text)
{
    double usb = flag_after(text, "USB powered:"), level_pct = leading_number(line_after(text, "level:"));
    return (struct battery){
        .present = flag_after(text, "present:"),
        .usb_powered = usb,
        .powered = fmax(usb, fmax(flag_after(text, "AC powered:"), flag_after(text, "Wireless powered:"))),
        .status = leading_number(line_after(text, "status:")),
        .level_pct = level_pct,
        .voltage_mv = battery_voltage_mv(leading_number(line_after(text, "voltage:"))),
        .temperature_decic = leading_number(line_after(text, "temperature:")),
        .charge_uah = charge_uah(leading_number(line_after(text, "Charge counter:")), level_pct),
    };
}

struct thermal thermal_parse(struct bytes text)
{
    struct thermal thermal = {leading_number(line_after(text, "Thermal Status:")), NAN};
    struct bytes current = text_after(text, "Current temperatures from HAL:\n");
    for (struct bytes line; bytes_split(&current, '\n', &line) && bytes_find(line, "Temperature{");)
        if (isnan(thermal.battery_celsius) && leading_number(text_after(line, "mType=")) == 2)
            thermal.battery_celsius = leading_number(text_after(line, "mValue="));
    return thermal;
}

// ---- The log

// As in "1.2ms".
static double duration_ns(struct bytes text)
{
    double scale = bytes_ends(text, "ns") ? 1 : bytes_ends(text, "us") ? 1e3 : bytes_ends(text, "ms") ? 1e6 : 1e9;
    return bytes_ends(text, "s") ? round(leading_number(text) * scale) : NAN;
}

static bool has_word(struct bytes words, struct bytes wanted)
{
    for (struct bytes word; take_word(&words, &word);)
        if (bytes_equal(word, wanted))
            return true;
    return false;
}

bool logcat_next_collection(struct bytes *rest, struct bytes pids, struct garbage_collection *collection)
{
    for (struct bytes line, word; bytes_split(rest, '\n', &line);) {
        struct bytes fields = line, pauses = text_after(line, " paused "), total = text_after(pauses, " total ");
        for (int i = 0; i < 3; i++) // the date, the time and the process
            take_word(&fields, &word);
        if (!bytes_find(line, " GC freed ") || !has_word(pids, word))
            continue;
        *collection = (struct garbage_collection){line, take_word(&pauses, &word) ? 0 : NAN, NAN};
        for (struct bytes pause; word.size && bytes_split(&word, ',', &pause);)
            collection->paused_ns += duration_ns(pause);
        collection->total_ns = take_word(&total, &word) ? duration_ns(word) : NAN;
        return true;
    }
    return false;
}

void logcat_battery_rows(struct bytes text, struct buffer *csv)
{
    bool has_header = false;
    for (struct bytes line, word; bytes_split(&text, '\n', &line);) {
        for (int i = 0; i < 6; i++) // the date, time, process, thread and level, and then the tag
            take_word(&line, &word);
        if (!bytes_is(word, "BatteryMgr:DataCollectionService:"))
            continue;
        struct bytes row = bytes_trim(text_after(line, has_header ? "stats => " : "rawFields => "));
        if (row.size)
            buffer_format(csv, "%.*s\n", BYTES_ARG(row));
        has_header |= row.size > 0;
    }
}

// ---- `dumpsys gfxinfo PACKAGE framestats`. Android 12 added columns in the middle, so they are found by name

#define BLOCK_MARK "---PROFILEDATA---"

static int64_t integer_at(const struct csv *csv, int column)
{
    int64_t value;
    return text_to_integer(csv_field(csv, column), &value) ? value : UNKNOWN;
}

static void add_block(struct frame_log *log, struct bytes block)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct csv csv;
    csv_init(&csv, &scratch, block);
    int flags = csv_column(&csv, "Flags"), start = csv_column(&csv, "IntendedVsync");
    int end = csv_column(&csv, "FrameCompleted"), deadline = csv_column(&csv, "FrameDeadline");
    log->has_deadlines |= deadline >= 0;
    while (csv_next(&csv)) {
        int64_t times[] = {integer_at(&csv, start), integer_at(&csv, end)};
        size_t known = strpool_size(&log->seen);
        if (strpool_intern(&log->seen, (struct bytes){(const char *)times, sizeof times}) < known)
            continue;
        log->row_count++;
        int64_t due_ns = integer_at(&csv, deadline);
        if (integer_at(&csv, flags) == 0 && times[0] >= 0 && times[0] < times[1] && times[1] < INT64_MAX)
            vec_push(log->seen.heap, &log->frames,
                     (struct frame_time){times[0], times[1], due_ns != UNKNOWN && times[1] > due_ns});
    }
}

void frame_log_add(struct frame_log *log, struct bytes text)
{
    // The figures of the whole process come before those of each window.
    double rendered = leading_number(line_after(text, "Total frames rendered:"));
    if (!isnan(rendered) || !(log->rendered > 0)) {
        log->rendered = rendered;
        log->janky = leading_number(line_after(text, "Janky frames:"));
        log->p50_ms = leading_number(line_after(text, "50th percentile:"));
        log->p99_ms = leading_number(line_after(text, "99th percentile:"));
    }
    for (const char *end; (end = bytes_find(text = text_after(text, BLOCK_MARK), BLOCK_MARK));
         text = text_after(text, BLOCK_MARK))
        add_block(log, bytes_between(text.data, end));
}

// ---- `dumpsys batterystats`: Android's model of what drew power, and ours from its history

enum { FIRST_APP_UID = 10000, SCREEN = 0 };
#define MS_IN_AN_HOUR 3.6e6

static const struct {
    const char *flag, *metric, *items[2];
} components[COMPONENT_COUNT] = {
    {"screen", "screen_mah", {"screen.on"}},
    {"wifi_running", "wifi_running_mah", {"wifi.on"}},
    {"wifi_scan", "wifi_scan_mah", {"wifi.scan"}},
    {"wifi_radio", "wifi_radio_mah", {"wifi.active"}},
    {"gps", "gps_mah", {"gps.on"}},
    {"camera", "camera_mah", {"camera.avg"}},
    {"flashlight", "flashlight_mah", {"camera.flashlight"}},
    {"audio", "audio_mah", {"audio", "dsp.audio"}},
    {"video", "video_mah", {"video", "dsp.video"}},
    {"phone_scanning", "phone_scanning_mah", {"radio.scanning"}},
};

const char *component_metric(size_t index) { return components[index].metric; }

struct power_use power_use_parse(struct bytes text)
{
    double reported = leading_number(text_after(text, " volt="));
    struct power_use use = {.drain_mah = leading_number(text_after(text, "Computed drain:")),
                            .first_mv = battery_voltage_mv(reported)};
    use.is_rescaled = !isnan(use.first_mv) && use.first_mv != reported;
    use.energy_j = use.drain_mah * use.first_mv * 0.0036;
    return use;
}

double power_use_of_app(struct bytes text, int64_t uid)
{
    struct bytes section = text_after(text, "Estimated power use");
    const char *end = bytes_find(section, "\n\n");
    section = end ? bytes_between(section.data, end) : section;
    for (int i = 0; i < 2 && uid >= FIRST_APP_UID; i++) {
        char key[40];
        snprintf(key, sizeof key, "%s u0a%lld:", i ? "UID" : "Uid", (long long)(uid - FIRST_APP_UID));
        if (line_after(section, key).data)
            return leading_number(line_after(section, key));
    }
    return NAN;
}

// As in "+1h02m03s004ms" or "1m 30s 0ms realtime". NaN unless it starts as one of those, or is "0".
static double time_ms(struct bytes text)
{
    double total = bytes_is(text, "0") ? 0 : NAN;
    for (size_t at = bytes_starts(text, "+"); at < text.size && is_digit(text.data[at]);) {
        double number = 0;
        while (at < text.size && is_digit(text.data[at]))
            number = number * 10 + (text.data[at++] - '0');
        bool is_ms = bytes_starts(bytes_after(text, at), "ms");
        char unit = at < text.size ? text.data[at] : 0;
        double scale = is_ms         ? 1
                       : unit == 's' ? 1e3
                       : unit == 'm' ? 6e4
                       : unit == 'h' ? 3.6e6
                       : unit == 'd' ? 8.64e7
                                     : 0;
        if (scale == 0)
            break;
        total = (isnan(total) ? 0 : total) + number * scale;
        at += 1 + is_ms;
        at += at < text.size && text.data[at] == ' ';
    }
    return total;
}

struct battery_history {
    double now_ms;
    bool is_on[COMPONENT_COUNT];
    int brightness;
    double on_ms[COMPONENT_COUNT], full_screen_ms;
};

static void advance(struct battery_history *history, double to_ms)
{
    double passed_ms = fmax(to_ms - history->now_ms, 0); // the clock starts again after a reboot
    for (size_t i = 0; i < COMPONENT_COUNT; i++)
        history->on_ms[i] += history->is_on[i] ? passed_ms : 0;
    history->full_screen_ms += history->is_on[SCREEN] ? passed_ms * (history->brightness + 0.5) / 5 : 0;
    history->now_ms += passed_ms;
}

static void take_token(struct battery_history *history, struct bytes token)
{
    static const char *const brightnesses[] = {"dark", "dim", "medium", "light", "bright"};
    for (size_t i = 0; i < COMPONENT_COUNT && memchr("+-", token.data[0], 2); i++)
        if (bytes_is(bytes_after(token, 1), components[i].flag))
            history->is_on[i] = token.data[0] == '+';
    for (size_t i = 0; i < COUNT_OF(brightnesses) && bytes_starts(token, "brightness="); i++)
        if (bytes_is(text_after(token, "="), brightnesses[i]))
            history->brightness = (int)i;
}

static void take_line(struct battery_history *history, struct bytes line)
{
    struct bytes when, count, level, part, token;
    if (!take_word(&line, &when) || !take_word(&line, &count) || !take_word(&line, &level))
        return;
    bool is_start = bytes_is(level, "START");
    if (isnan(time_ms(when)) || (!is_start && (level.size != 3 || bytes_trailing_digits(level) != 3)))
        return;
    advance(history, time_ms(when));
    if (is_start)
        memset(history->is_on, 0, sizeof history->is_on);
    for (bool quoted = false; bytes_split(&line, '"', &part); quoted = !quoted)
        while (!quoted && take_word(&part, &token))
            take_token(history, token);
}

static double item_ma(const struct xml_elements *profile, const char *name)
{
    VEC_EACH (element, profile)
        if (name && element->attribute && strcmp(element->name, "item") == 0 && strcmp(element->attribute, name) == 0)
            return leading_number(bytes_trim(bytes_of(element->text)));
    return NAN;
}

void components_parse(struct bytes text, const struct xml_elements *profile, double *mah)
{
    struct battery_history history = {0};
    struct bytes rest = text_after(text, "Battery History");
    bool has_history = rest.data;
    for (struct bytes line; bytes_split(&rest, '\n', &line) && bytes_trim(line).size;)
        take_line(&history, line);
    advance(&history, time_ms(line_after(text, "Total run time:")));
    for (size_t i = 0; i < COMPONENT_COUNT; i++) {
        double ma = item_ma(profile, components[i].items[0]);
        ma = isnan(ma) ? item_ma(profile, components[i].items[1]) : ma;
        mah[i] = has_history ? ma * history.on_ms[i] / MS_IN_AN_HOUR : NAN;
    }
    mah[SCREEN] += item_ma(profile, "screen.full") * history.full_screen_ms / MS_IN_AN_HOUR;
}
