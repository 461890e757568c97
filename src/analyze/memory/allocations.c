#include "analyze/memory/allocations.h"

#include "analyze/memory/lifetimes.h"

static void digest(struct study *study, struct table *table)
{
    const struct memory_event *events = study->worker->memory.items;
    struct event_paths paths = {groups_of(study, table), study_allocations(study)};
    for (size_t i = 0; paths.allocations && i < study->worker->memory.count; i++) {
        if (!event_allocates(&events[i]))
            continue;
        size_t release = paths.allocations->of[i].release;
        struct allocations_row *row = table_add(table);
        row->id = (int64_t)table->row_count;
        row->device = study_text(study, table, events[i].device);
        row->path = path_cell(event_path(&paths, i));
        row->size_bytes = events[i].bytes;
        row->time_ns = study_time(study, events[i].time_ns);
        row->lifetime_ns = release == NO_EVENT ? UNKNOWN : events[release].time_ns - events[i].time_ns;
    }
}

static const struct column columns[] = {ALLOCATIONS_COLUMNS(COLUMN)};

const struct analysis allocations_analysis = {
    .table = {"allocations", "Each allocation, with its ops and its lifetime.", TABLE_COLUMNS(columns),
              .largest_first = "size_bytes", .when_empty = "memory events: record with profile_memory=True"},
    .digest = digest,
    .per_event = true,
};
