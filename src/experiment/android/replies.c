#include "experiment/android/replies.h"

#include "io/csv.h"
#include "read/experiment/readings.h"

#include <math.h>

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

bool logcat_next_collection(struct bytes *rest, struct bytes pids, struct collection *collection)
{
    for (struct bytes line, word; bytes_split(rest, '\n', &line);) {
        struct bytes fields = line, pauses = text_after(line, " paused "), total = text_after(pauses, " total ");
        for (int i = 0; i < 3; i++) // the date, the time and the process
            take_word(&fields, &word);
        if (!bytes_find(line, " GC freed ") || !has_word(pids, word))
            continue;
        *collection = (struct collection){line, take_word(&pauses, &word) ? 0 : NAN, NAN};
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
