// `dumpsys batterystats`: Android's model of what drew power, and ours from its history.
#include "experiment/android/replies.h"

#include "read/experiment/readings.h"

#include <math.h>
#include <stdio.h>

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

struct history {
    double now_ms;
    bool is_on[COMPONENT_COUNT];
    int brightness;
    double on_ms[COMPONENT_COUNT], full_screen_ms;
};

static void advance(struct history *history, double to_ms)
{
    double passed_ms = fmax(to_ms - history->now_ms, 0); // the clock starts again after a reboot
    for (size_t i = 0; i < COMPONENT_COUNT; i++)
        history->on_ms[i] += history->is_on[i] ? passed_ms : 0;
    history->full_screen_ms += history->is_on[SCREEN] ? passed_ms * (history->brightness + 0.5) / 5 : 0;
    history->now_ms += passed_ms;
}

static void take_token(struct history *history, struct bytes token)
{
    static const char *const brightnesses[] = {"dark", "dim", "medium", "light", "bright"};
    for (size_t i = 0; i < COMPONENT_COUNT && memchr("+-", token.data[0], 2); i++)
        if (bytes_is(bytes_after(token, 1), components[i].flag))
            history->is_on[i] = token.data[0] == '+';
    for (size_t i = 0; i < COUNT_OF(brightnesses) && bytes_starts(token, "brightness="); i++)
        if (bytes_is(text_after(token, "="), brightnesses[i]))
            history->brightness = (int)i;
}

static void take_line(struct history *history, struct bytes line)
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
    struct history history = {0};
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
