#include "cli/diff_gate.h"

#include "compare/gate.h"
#include "output/comparison_notes.h"

// Some losses cost frames or names, and no time.
static bool loses_time(enum notice_kind kind)
{
    return notice_types[kind].severity == SEVERITY_LOSS && kind != NOTICE_stack_incomplete &&
           kind != NOTICE_name_missing && kind != NOTICE_other_events_skipped && kind != NOTICE_samples_lost;
}

static const char *damage_of(const struct read_session sessions[2])
{
    struct heap *heap = sessions->call->heap;
    for (const struct read_session *side = sessions; side < sessions + 2; side++) {
        const char *path = side->paths.items[0];
        if (side->unread_count)
            return heap_format(heap, "part of %s could not be read", path);
        if (side->warning_counts[NOTICE_stream_incomplete])
            return heap_format(heap, "a process of %s was killed, which makes it look quick", path);
        for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
            if (side->warning_counts[kind] && loses_time(kind))
                return heap_format(heap, "%s is damaged [%s], and what was lost is in no figure", path,
                                   notice_types[kind].word);
    }
    return NULL;
}

struct error *diff_check_damage(const struct read_session sessions[2])
{
    const char *damage = damage_of(sessions);
    return damage ? error_new("--fail-above cannot judge, as %s", damage) : NULL;
}

static const char *unlike_events(struct heap *heap, const struct diff *diff)
{
    const struct side_profiles *before = &diff->before.side->profiles, *after = &diff->after.side->profiles;
    const char *events[] = {before->event, before->other_event, after->event, after->other_event}, *first = NULL;
    for (size_t i = 0; diff->kind == DIFF_FUNCTIONS && i < COUNT_OF(events); i++) {
        first = first ? first : events[i];
        if (events[i] && !events_are_alike(first, events[i]))
            return heap_format(heap, "the profiles measure different things: %s and %s", first, events[i]);
    }
    return NULL;
}

// Why a slowdown could hide in a side, or null.
static const char *hiding_place(const struct read_session sessions[2], const struct diff *diff)
{
    struct heap *heap = sessions->call->heap;
    const struct diff_side *before = diff->before.side, *after = diff->after.side;
    for (int i = 0; i < 2; i++) {
        const char *path = sessions[i].paths.items[0];
        size_t run_count = sessions[i].discovery.runs.count;
        if (run_count > 1 && (!diff->summed || diff->per_step)) // a build has a folder for each target
            return heap_format(heap,
                               "%s holds %zu runs, among which a change could hide; choose one with --run, or join "
                               "them with --one-run",
                               path, run_count);
        if (diff_leaves_out(diff, i ? after : before))
            return heap_format(
                heap, "%s holds several kinds of input, of which one is compared; choose with --worker or --exclude",
                path);
    }
    if (before->world_size > 0 && after->world_size == before->world_size &&
        after->jobs.stated_count < before->jobs.stated_count && after->jobs.stated_count < (size_t)after->world_size)
        return heap_format(heap,
                           "%s has only %zu of the job's %lld ranks, and the slowest may be missing; choose the same "
                           "on both sides with --rank",
                           sessions[1].paths.items[0], after->jobs.stated_count, (long long)after->world_size);
    if (!diff->per_step && !diff->shares && sessions->pipeline.settings.has_to)
        return "--to cuts both runs at the same time, so a slower one does less work in it";
    return NULL;
}

const char *diff_doubt(const struct read_session sessions[2], const struct diff *diff)
{
    const char *doubt = unlike_events(sessions->call->heap, diff);
    doubt = doubt ? doubt : damage_of(sessions);
    return doubt ? doubt : hiding_place(sessions, diff);
}

static const char *describe(struct call *call, const struct diff *diff, const struct gate_result *result)
{
    struct buffer text = {.heap = call->heap};
    if (result->function) {
        buffer_format(&text, "the share of %.*s%s grew by +%.1f points", BYTES_ARG(result->function->name),
                      result->outcome == GATE_TOTAL_SHARE_GREW ? " with its callees" : "",
                      movement_change(result->growth));
    } else {
        buffer_format(&text, "%s grew by ",
                      result->outcome == GATE_CYCLE_GREW ? "a step with the time between steps"
                      : diff->per_step                   ? "a step"
                      : diff->kind == DIFF_FUNCTIONS     ? "the profile"
                                                         : "the run");
        add_diff_growth(&text, call->console->error_style, diff, result->growth);
    }
    return buffer_text(&text);
}

struct error *diff_gate(const struct read_session sessions[2], const struct diff *diff, double threshold_pct)
{
    struct call *call = sessions->call;
    struct gate_result result;
    const char *doubt = unlike_events(call->heap, diff);
    struct error *err = doubt ? error_new("--fail-above cannot judge, as %s", doubt) : diff_check_damage(sessions);
    if (err ||
        (err = gate_judge(diff, threshold_pct,
                          sessions->pipeline.settings.step_marker || sessions->pipeline.settings.steps.count, &result)))
        return err;
    if (gate_trips(&result)) {
        console_error(call->console, heap_format(call->heap, "%s, which is above --fail-above %g",
                                                 describe(call, diff, &result), threshold_pct));
        call->status = call->status ? call->status : EXIT_TRIPPED;
    } else if ((doubt = hiding_place(sessions, diff))) {
        return error_new("--fail-above cannot pass, as %s", doubt);
    } else if (result.outcome == GATE_PASSES_AS_NOISE) {
        console_warn(
            call->console,
            "%s, and passes only because the baseline's steps vary as much; record a longer or steadier baseline",
            describe(call, diff, &result));
    }
    return NULL;
}
