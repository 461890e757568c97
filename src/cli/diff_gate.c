// compare/gate.h judges the figures. This adds what only the command knows: what was lost or left out in reading.
#include "cli/diff_gate.h"

#include "compare/gate.h"
#include "output/comparison.h"

struct named_sides sides_by_path(const struct read_session sessions[2])
{
    return (struct named_sides){sessions, {sessions[0].paths.items[0], sessions[1].paths.items[0]}};
}

// Some losses cost frames or names, and no time.
static bool loses_time(enum notice_kind kind)
{
    return notice_types[kind].severity == SEVERITY_LOSS && kind != NOTICE_stack_incomplete &&
           kind != NOTICE_name_missing && kind != NOTICE_other_events_skipped && kind != NOTICE_samples_lost;
}

static const char *damage_of(struct named_sides sides)
{
    struct heap *heap = sides.sessions->call->heap;
    for (int i = 0; i < 2; i++) {
        const struct read_session *side = &sides.sessions[i];
        const char *path = sides.names[i];
        if (side->unread_count)
            return heap_format(heap, "part of %s could not be read", path);
        if (side->warning_counts[NOTICE_stream_incomplete])
            return heap_format(heap, "a process of %s was killed, which makes the run look faster", path);
        for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
            if (side->warning_counts[kind] && loses_time(kind))
                return heap_format(heap, "%s is damaged [%s], and the figures lack what was lost", path,
                                   notice_types[kind].word);
    }
    return NULL;
}

struct error *diff_check_damage(struct named_sides sides)
{
    const char *damage = damage_of(sides);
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

// Why the comparison could miss a slowdown, or null.
static const char *blind_spot(struct named_sides sides, const struct diff *diff)
{
    const struct read_session *sessions = sides.sessions;
    struct heap *heap = sessions->call->heap;
    const struct diff_side *before = diff->before.side, *after = diff->after.side;
    for (int i = 0; i < 2; i++) {
        const char *path = sides.names[i];
        size_t run_count = sessions[i].discovery.runs.count;
        if (run_count > 1 && (!diff->summed || diff->per_step)) // a build has a folder for each target
            return heap_format(heap,
                               "%s holds %zu runs, and a change in one could go unnoticed; choose one with --run, or "
                               "join them with --one-run",
                               path, run_count);
        if (sessions[i].warning_counts[NOTICE_several_launches])
            return heap_format(heap,
                               "%s holds several launches of a program; give each its own folder, or accept them with "
                               "--one-run",
                               path);
        if (diff_leaves_out(diff, i ? after : before))
            return heap_format(
                heap,
                "%s holds several kinds of input, and only one kind is compared; choose with --worker or --exclude",
                path);
    }
    if (before->world_size > 0 && after->world_size == before->world_size &&
        after->jobs.stated_count < before->jobs.stated_count && after->jobs.stated_count < (size_t)after->world_size)
        return heap_format(heap,
                           "%s has only %zu of the job's %lld ranks, and the slowest may be missing; choose the same "
                           "on both sides with --rank",
                           sides.names[1], after->jobs.stated_count, (long long)after->world_size);
    if (!diff->per_step && !diff->shares && sessions->pipeline.settings.has_to)
        return "--to cuts both runs at the same time, so a slower one does less work in it";
    return NULL;
}

const char *diff_doubt(struct named_sides sides, const struct diff *diff)
{
    const char *doubt = unlike_events(sides.sessions->call->heap, diff);
    doubt = doubt ? doubt : damage_of(sides);
    return doubt ? doubt : blind_spot(sides, diff);
}

static const char *describe_growth(struct call *call, const struct diff *diff, const struct gate_result *result)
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

struct error *ask_gate(struct named_sides sides, const struct diff *diff, double threshold_pct,
                       struct gate_answer *answer)
{
    struct call *call = sides.sessions->call;
    const struct settings *settings = &sides.sessions->pipeline.settings;
    struct gate_result result;
    *answer = (struct gate_answer){0};
    const char *doubt = unlike_events(call->heap, diff);
    struct error *err = doubt ? error_new("--fail-above cannot judge, as %s", doubt) : diff_check_damage(sides);
    if (err || (err = gate_judge(diff, threshold_pct, settings->step_marker || settings->steps.count, &result)))
        return err;
    if ((answer->trips = gate_trips(&result)))
        answer->message = heap_format(call->heap, "%s, which is above --fail-above %g",
                                      describe_growth(call, diff, &result), threshold_pct);
    else if ((doubt = blind_spot(sides, diff)))
        return error_new("--fail-above cannot pass, as %s", doubt);
    else if (result.outcome == GATE_PASSES_AS_NOISE)
        answer->message = heap_format(
            call->heap,
            "%s, and passes only because the baseline's steps vary as much; record a longer or steadier baseline",
            describe_growth(call, diff, &result));
    return NULL;
}

struct error *diff_gate(const struct read_session sessions[2], const struct diff *diff, double threshold_pct)
{
    struct call *call = sessions->call;
    struct gate_answer answer;
    struct error *err = ask_gate(sides_by_path(sessions), diff, threshold_pct, &answer);
    if (answer.trips) {
        console_error(call->console, answer.message);
        call->status = call->status ? call->status : EXIT_TRIPPED;
    } else if (answer.message) {
        console_warn(call->console, "%s", answer.message);
    }
    return err;
}
