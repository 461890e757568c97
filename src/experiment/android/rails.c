// A rail counts energy from some earlier time, so what a run took is its last value less its first.
#include "experiment/android/rails.h"

#include "base/machine.h"
#include "discover/load.h"
#include "experiment/core/wait.h"
#include "read/perfetto/power.h"

struct rail {
    struct bytes name;
    const struct mark *first, *last;
    int64_t value_count;
    bool has_restarted;
};

struct rail_list {
    struct rail *items;
    size_t count, capacity;
};

// A rail that a second session records too has a series, and would count twice.
static struct rail_list rails_of(struct heap *heap, const struct worker *worker)
{
    struct rail_list rails = {0};
    struct map by_name = {.heap = heap};
    VEC_EACH (mark, &worker->trace.timeline.marks) {
        struct bytes name = worker_text(worker, mark->name);
        if (mark->kind != MARK_COUNTER || mark->series || !bytes_starts(name, PERFETTO_RAIL_PREFIX))
            continue;
        name = bytes_after(name, strlen(PERFETTO_RAIL_PREFIX));
        struct rail *rail = bytes_drop_suffix(&name, PERFETTO_RAIL_SUFFIX)
                                ? map_item(&by_name, mark->name, &rails, (struct rail){name, mark, mark})
                                : NULL;
        if (rail) {
            rail->has_restarted |= mark->value < rail->last->value;
            rail->last = mark;
            rail->value_count++;
        }
    }
    return rails;
}

static int64_t covered_ns(const struct rail *rail) { return rail->last->time_ns - rail->first->time_ns; }
static double energy_j(const struct rail *rail) { return (rail->last->value - rail->first->value) / 1e6; }

// Polling misses up to an interval at each end, and starting and stopping take a moment. More is missing if the
// trace ended early, or if its buffer was overwritten.
static bool covers_run(const struct rail *rail, int64_t recorded_ns)
{
    return (recorded_ns - covered_ns(rail) - SECOND_NS) / 2 <= covered_ns(rail) / (rail->value_count - 1);
}

static const char *metric_of(struct heap *heap, const struct rail *rail)
{
    struct buffer name = {.heap = heap};
    buffer_add_text(&name, "rail_");
    for (size_t i = 0; i < rail->name.size; i++) {
        char c = rail->name.data[i], lower = (char)(c | ' ');
        buffer_add_char(&name, (char)(lower >= 'a' && lower <= 'z' ? lower : is_digit(c) ? c : '_'));
    }
    buffer_add_text(&name, "_j");
    return buffer_text(&name);
}

// Returns why some readings are missing, or null.
static const char *add_readings(struct readings *readings, const struct rail_list *rails, int64_t recorded_ns)
{
    double sum_j = 0, sum_w = 0;
    bool is_covered = true;
    VEC_EACH (rail, rails) {
        if (rail->has_restarted)
            return "a power rail's counter decreased, so a run has no energy";
        if (!covered_ns(rail))
            return "a power rail was read only once, so a run has no energy. Make runs longer than sample_interval";
        sum_j += energy_j(rail);
        sum_w += energy_j(rail) * 1e9 / (double)covered_ns(rail);
        is_covered &= covers_run(rail, recorded_ns);
    }
    if (sum_j == 0)
        return "the power rails' counters did not change, so a run has no energy";
    if (is_covered)
        readings_add(readings, "energy_j", sum_j);
    readings_add(readings, "avg_power_w", sum_w);
    if (!is_covered)
        return "the power rails cover only part of a run, so it has their power and no energy. "
               "Check the config's duration_ms and size_kb";
    VEC_EACH (rail, rails)
        readings_add(readings, metric_of(readings->heap, rail), energy_j(rail));
    return NULL;
}

bool rails_add_energy(struct profiler *profiler, struct trial *trial, const char *path, int64_t recorded_ns)
{
    const struct read_options options = {.scanner = json_scanner_at(0)};
    const char *problem = "a run's trace cannot be read whole, so it has no energy";
    bool lacks_rails = false;
    CLEANUP(discovery_deinit) struct discovery discovery;
    struct error *err = discover(&discovery, (struct texts){&path, 1}, &(struct selection){0}, &options);
    if (!err && discovery.inputs.count) {
        struct worker worker;
        worker_input_load(discovery.inputs.items, NEED_TIMELINE, &options, NULL, &worker);
        if (!heap_failed(&worker.heap) && !worker_first_fault(&worker)) {
            struct rail_list rails = rails_of(&trial->heap, &worker);
            lacks_rails = !rails.count;
            problem = lacks_rails ? NULL : add_readings(&profiler->readings, &rails, recorded_ns);
        }
        worker_deinit(&worker);
    }
    error_destroy(err);
    if (problem)
        experiment_warn(trial->experiment, "perfetto: %s: %s", trial->target->config->name, problem);
    return lacks_rails;
}
