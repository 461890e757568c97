// The profiler `rapl`: the energy that the whole machine's processors and memory used during the run.
#include "base/text.h"
#include "experiment/local/kernel_files.h"
#include "experiment/profiler.h"
#include "experiment/ticker.h"
#include "read/experiment/layout.h"

#include <errno.h>
#include <math.h>

// A counter wraps after minutes at the soonest, so it cannot wrap twice unseen.
#define READING_PERIOD_NS (5 * SECOND_NS)

struct zone {
    const char *metric, *path;
    int64_t range_uj, last_uj, used_uj; // the last two are UNKNOWN once a reading has failed
};

struct energy_meter {
    const char *folder;
    VEC(struct zone) zones;
    struct ticker ticker;
};

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    ((struct energy_meter *)profiler->state)->folder = section_text(parameters, "folder", "/sys/class/powercap");
}

static int64_t read_number(const char *path)
{
    char room[32];
    int64_t number;
    return text_to_integer(bytes_trim(kernel_file_read(path, room, sizeof room)), &number) && number >= 0 ? number
                                                                                                          : UNKNOWN;
}

// The packages of all sockets add up, as do their cores and their memories.
static const char *metric_of(struct heap *heap, const char *folder)
{
    char room[64];
    struct bytes name = bytes_trim(kernel_file_read(heap_format(heap, "%s/name", folder), room, sizeof room)), kind;
    return bytes_split(&name, '-', &kind) && kind.size ? heap_format(heap, "%.*s_j", BYTES_ARG(kind)) : NULL;
}

static struct error *load(struct profiler *profiler, struct trial *trial)
{
    struct energy_meter *meter = profiler->state;
    struct heap *heap = &trial->experiment->heap;
    struct names names = folder_names(heap, meter->folder, true);
    bool is_refused = false;
    VEC_EACH (name, &names) {
        if (!bytes_starts(bytes_of(*name), "intel-rapl:")) // AMD's too; "intel-rapl-mmio" repeats the package
            continue;
        const char *folder = heap_format(heap, "%s/%s", meter->folder, *name);
        struct zone zone = {metric_of(heap, folder), heap_format(heap, "%s/energy_uj", folder),
                            read_number(heap_format(heap, "%s/max_energy_range_uj", folder)), 0, 0};
        is_refused |= access(zone.path, R_OK) != 0 && errno == EACCES;
        if (zone.metric && read_number(zone.path) != UNKNOWN)
            vec_push(heap, &meter->zones, zone);
    }
    if (!meter->zones.count)
        experiment_warn(trial->experiment, "rapl: unavailable, as %s %s", meter->folder,
                        is_refused ? "can be read only by root" : "has no energy counter");
    return NULL;
}

static struct error *read_zones(void *context)
{
    struct energy_meter *meter = context;
    VEC_EACH (zone, &meter->zones) {
        int64_t now_uj = zone->last_uj == UNKNOWN ? UNKNOWN : read_number(zone->path);
        if (now_uj == UNKNOWN || (now_uj < zone->last_uj && zone->range_uj < zone->last_uj))
            zone->used_uj = now_uj = UNKNOWN;
        else
            accumulate(&zone->used_uj, now_uj - zone->last_uj + (now_uj < zone->last_uj ? zone->range_uj : 0));
        zone->last_uj = now_uj;
    }
    return NULL;
}

static struct error *start(struct profiler *profiler, struct trial *trial)
{
    (void)trial;
    struct energy_meter *meter = profiler->state;
    VEC_EACH (zone, &meter->zones)
        zone->used_uj = (zone->last_uj = read_number(zone->path)) == UNKNOWN ? UNKNOWN : 0;
    meter->ticker = (struct ticker){read_zones, meter, READING_PERIOD_NS};
    return meter->zones.count ? ticker_start(&meter->ticker) : NULL;
}

static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    (void)trial;
    struct energy_meter *meter = profiler->state;
    if (!meter->ticker.is_running)
        return NULL;
    struct error *err = ticker_stop(&meter->ticker);
    return err ? err : read_zones(meter);
}

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    const struct energy_meter *meter = profiler->state;
    VEC_EACH (zone, &meter->zones) {
        double joules = 0;
        VEC_EACH (other, &meter->zones)
            if (strcmp(other->metric, zone->metric) == 0)
                joules += other->used_uj == UNKNOWN ? NAN : (double)other->used_uj / 1e6;
        // A virtual machine may have the files, and a counter that never moves.
        if (joules > 0)
            readings_add(&profiler->readings, zone->metric, joules);
    }
    if (meter->zones.count && !profiler->readings.count)
        experiment_warn(trial->experiment, "rapl: unavailable in a run, as no counter moved");
    return NULL;
}

const struct profiler_type rapl_profiler = {
    .name = "rapl",
    .state_bytes = sizeof(struct energy_meter),
    .configure = configure,
    .on = {[STEP_LOAD] = load, [STEP_START] = start, [STEP_STOP] = stop, [STEP_COLLECT] = collect, AGGREGATE_STEPS},
    .is_local = true,
    .leaves_no_files = true,
};
