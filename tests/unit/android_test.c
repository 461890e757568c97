// Android's replies, against captures from real phones.
#include "corpus.h"
#include "experiment/android/replies.h"
#include "read/experiment/readings.h"

static void add_all(struct readings *found, const struct metric_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        readings_add(found, values[i].metric, values[i].value);
}

#define ADD(found, ...) \
    add_all(found, (struct metric_value[]){__VA_ARGS__}, COUNT_OF(((struct metric_value[]){__VA_ARGS__})))

static void add_frames(struct readings *found, struct bytes text)
{
    struct frame_log log = {.seen.heap = found->heap};
    frame_log_add(&log, text);
    frame_log_add(&log, text); // a later poll repeats what is still there
    double sum_ns = 0, delayed = 0, late = 0;
    VEC_EACH (frame, &log.frames) {
        sum_ns += (double)(frame->end_ns - frame->start_ns);
        delayed += frame->end_ns - frame->start_ns > DELAYED_FRAME_NS;
        late += frame->past_deadline;
    }
    ADD(found, {"total_frames", log.rendered}, {"janky_frames", log.janky}, {"p50_ms", log.p50_ms},
        {"p99_ms", log.p99_ms}, {"rows", (double)log.row_count}, {"frames", (double)log.frames.count},
        {"delayed", delayed}, {"duration_sum_ns", sum_ns}, {"past_deadline", late});
}

static void add_power(struct readings *found, struct bytes text, bool is_made)
{
    struct power_use use = power_use_parse(text);
    ADD(found, {"computed_drain_mah", use.drain_mah}, {"first_volt_mv", use.first_mv}, {"energy_j", use.energy_j},
        {"uid_u0a122_mah", power_use_of_app(text, 10122)}, {"uid_u0a87_mah", power_use_of_app(text, 10087)},
        {"uid_u0a150_mah", power_use_of_app(text, 10150)});
    struct xml_elements profile = {0};
    const char *name = is_made ? "android/power_profile/nexus5x.xml" : "android/power_profile/single-cluster.xml";
    assert_null(xml_read(found->heap, (struct file_ref){corpus_path(found->heap, name), 0}, "name", &profile));
    double mah[COMPONENT_COUNT];
    components_parse(text, &profile, mah);
    for (size_t i = 0; i < COMPONENT_COUNT; i++)
        readings_add(found, component_metric(i), mah[i]);
}

static void add_log(struct readings *found, struct bytes text, double pid)
{
    struct buffer rows = {.heap = found->heap};
    logcat_battery_rows(text, &rows);
    struct energy energy = energy_of(found->heap, buffer_bytes(&rows), CURRENT_GUESS);
    double count = 0, paused_ns = 0, total_ns = 0;
    struct bytes pids = bytes_of(heap_format(found->heap, "%.0f", pid));
    for (struct garbage_collection collection; logcat_next_collection(&text, pids, &collection); count++) {
        paused_ns += collection.paused_ns;
        total_ns += collection.total_ns;
    }
    ADD(found, {"pid", pid}, {"collections", count}, {"paused_ns", paused_ns}, {"total_ns", total_ns},
        {"samples", (double)energy.sample_count}, {"span_ms", (double)energy.span_ms}, {"current_unit", energy.unit},
        {"avg_power_w", energy.mean_power_w}, {"energy_simple_j", energy.simple_j},
        {"energy_trapz_j", energy.trapezoid_j});
}

// Every parser gets every capture.
static struct readings parse_all(struct heap *heap, struct bytes text, bool is_made, double pid)
{
    struct readings found = {.heap = heap};
    struct battery battery = battery_parse(text);
    struct meminfo memory = meminfo_parse(text);
    ADD(&found, {"present", battery.present}, {"usb_powered", battery.usb_powered}, {"status", battery.status},
        {"level", battery.level_pct}, {"voltage_mv", battery.voltage_mv},
        {"temperature_decic", battery.temperature_decic}, {"charge_uah", battery.charge_uah}, {"pss_kb", memory.pss_kb},
        {"rss_kb", memory.rss_kb}, {"used_ram_kb", memory.used_kb}, {"thermal_status", thermal_parse(text).status},
        {"current_battery_c", thermal_parse(text).battery_celsius}, {"cpu_total_pct", cpuinfo_parse(text).total_pct},
        {"window_ms", cpuinfo_parse(text).window_ms},
        {"cpu_pct", cpu_pct_between(proc_stat_ticks(text), proc_stat_ticks(text_after(text, "ctxt")))});
    add_frames(&found, text);
    add_power(&found, text, is_made);
    add_log(&found, text, pid);
    return found;
}

static double expected_in(const struct csv *csv, const char *column)
{
    struct bytes text = field_of(csv, column);
    if (bytes_is(text, "mA") || bytes_is(text, "uA"))
        return bytes_is(text, "mA") ? CURRENT_MA : CURRENT_UA;
    return bytes_is(text, "true") || bytes_is(text, "false") ? bytes_is(text, "true") : real_of(csv, column);
}

static struct bytes capture_of(struct heap *heap, const struct csv *csv)
{
    return corpus_text(heap, heap_format(heap, "android/captures/%.*s", BYTES_ARG(field_of(csv, "file"))));
}

TEST(values_match_the_corpus)
{
    need_corpus();
    CLEANUP(heap_deinit) struct heap heap = {0};
    double pid = 0;
    for (struct csv csv = corpus_csv(&heap, "android/expected/values.csv"); csv_next(&csv);) {
        struct bytes metric = field_of(&csv, "metric"), file = field_of(&csv, "file");
        double expected = expected_in(&csv, "value"), value = NAN;
        pid = bytes_is(metric, "pid") ? expected : pid;
        struct readings found = parse_all(&heap, capture_of(&heap, &csv), bytes_starts(file, "made-"), pid);
        VEC_EACH (reading, &found)
            value = bytes_is(metric, reading->metric) ? reading->value : value;
        assert_near(value, expected, heap_format(&heap, "%.*s of %.*s", BYTES_ARG(metric), BYTES_ARG(file)));
    }
}

TEST(frames_match_the_corpus)
{
    need_corpus();
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct csv csv = corpus_csv(&heap, "android/expected/frames.csv");
    for (bool more = csv_next(&csv); more;) {
        struct frame_log log = {.seen.heap = &heap};
        frame_log_add(&log, capture_of(&heap, &csv));
        assert_true(log.frames.count);
        VEC_EACH (frame, &log.frames) {
            assert_true(more && (double)frame->start_ns == real_of(&csv, "start_ns") &&
                        (double)frame->end_ns == real_of(&csv, "end_ns"));
            more = csv_next(&csv);
        }
    }
}

TEST(battery_samples_match_the_corpus)
{
    need_corpus();
    CLEANUP(heap_deinit) struct heap heap = {0};
    for (struct csv csv = corpus_csv(&heap, "android/expected/batterymanager.csv"); csv_next(&csv);) {
        const char *name = heap_format(&heap, "android/results/%.*s", BYTES_ARG(field_of(&csv, "file")));
        struct energy energy = energy_of(&heap, corpus_text(&heap, name), CURRENT_GUESS);
        assert_near((double)energy.sample_count, real_of(&csv, "samples"), name);
        assert_near((double)energy.span_ms, real_of(&csv, "span_ms"), name);
        assert_near(energy.unit, expected_in(&csv, "current_unit"), name);
    }
}

// Each cut is a block of its own, so that a read past its end is caught.
TEST(a_reply_may_be_cut_anywhere)
{
    static const char *const names[] = {"battery", "batterystats", "framestats", "logcat-gc", "batterymanager-logcat"};
    CLEANUP(heap_deinit) struct heap heap = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer whole = {.heap = &heap};
        assert_null(
            small_file_read((struct file_ref){heap_format(&heap, FIXTURES "/android/%s.txt", names[i]), 0}, &whole));
        for (size_t size = 0; size <= whole.count; size++) {
            CLEANUP(heap_deinit) struct heap scratch = {0};
            struct bytes text = {memcpy(HEAP_ARRAY(&scratch, char, size), buffer_bytes(&whole).data, size), size};
            struct readings found = {.heap = &scratch};
            double mah[COMPONENT_COUNT];
            add_frames(&found, text);
            add_log(&found, text, 4100);
            components_parse(text, &(struct xml_elements){0}, mah);
            assert_true(isnan(mah[0]) && !(battery_parse(text).level_pct > 62) &&
                        !(power_use_parse(text).energy_j > 105));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_match_the_corpus),
        cmocka_unit_test(frames_match_the_corpus),
        cmocka_unit_test(battery_samples_match_the_corpus),
        cmocka_unit_test(a_reply_may_be_cut_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
