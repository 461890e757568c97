// pprof's profiles. Fields come in any order, so one pass gathers all but the samples, and a second reads those.
#include "read/pprof/format.h"
#include "read/stacks/common.h"
#include "read/stacks/memo.h"

// The numbers in a small message, by field number.
struct pprof_numbers {
    uint64_t of[PPROF_MAPPING_FILE + 1];
};

struct pprof_location {
    struct pprof_numbers numbers;
    size_t first_line, line_count; // the innermost of inlined calls is first
    bool resolved;
};

struct pprof_line {
    struct pprof_numbers numbers;
    uint32_t frame; // once its location is resolved
};

// Messages that others refer to by id.
struct pprof_table {
    struct map places; // by id, from 1
    VEC(struct pprof_numbers) items;
};

struct pprof_parser {
    struct worker *worker;
    struct heap *heap;
    struct memo memo;
    const char *problem;
    size_t time_count, empty_string_count; // a profile has one of each at most

    VEC(uint32_t) strings;
    VEC(struct pprof_numbers) sample_types;
    struct pprof_numbers period_type;
    uint64_t default_type, period;
    struct pprof_table functions, mappings;
    struct map location_places;
    VEC(struct pprof_location) locations;
    VEC(struct pprof_line) lines;

    size_t chosen; // among a sample's values
    int64_t scale;
    VEC(uint64_t) sample_locations;
    VEC(uint32_t) frames;
};

// ---- Sniffing

static bool is_value_type(struct bytes message)
{
    struct pb_reader reader = pb_reader_of(message);
    for (struct pb_field field; pb_next(&reader, &field);)
        if (pb_type(&field) != PB_VARINT)
            return false;
    return !reader.fault;
}

static bool sniff(struct probe *probe)
{
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, probe->scratch, probe->file, SOURCE_BINARY);
    bool has_type = false, has_sample = false, has_strings = false, fits = !err;
    error_destroy(err);
    for (struct pb_field field; fits && !(has_type && has_strings) && window_field(&window, &field);) {
        uint32_t number = pb_number(&field);
        fits = number > PPROF_STRING || pb_type(&field) == PB_BYTES;
        fits = fits && (number != PPROF_SAMPLE_TYPE || is_value_type(field.bytes));
        fits = fits && (number != PPROF_STRING || has_strings || !field.bytes.size);
        fits = fits && (has_type || has_sample || has_strings || window_offset(&window) < MOST_SNIFFED_BYTES);
        has_type |= number == PPROF_SAMPLE_TYPE;
        has_sample |= number == PPROF_SAMPLE;
        has_strings |= number == PPROF_STRING;
    }
    // One that is cut before its strings cannot be read, but its user should be told why.
    if (!fits || !has_type || !(has_strings || (probe->given && has_sample && window.source.fault.kind == FAULT_CUT)))
        return false;
    probe_add_candidate(probe);
    return true;
}

// ---- The first pass

static void fail(struct pprof_parser *pprof, const char *problem)
{
    pprof->problem = pprof->problem ? pprof->problem : problem;
}

static void check(struct pprof_parser *pprof, enum pb_fault fault)
{
    if (fault)
        fail(pprof, pb_fault_text(fault));
}

static struct pprof_numbers read_numbers(struct pprof_parser *pprof, struct bytes message)
{
    struct pprof_numbers numbers = {0};
    struct pb_reader reader = pb_reader_of(message);
    for (struct pb_field field; pb_next(&reader, &field);)
        if (pb_type(&field) == PB_VARINT && pb_number(&field) < COUNT_OF(numbers.of))
            numbers.of[pb_number(&field)] = field.value;
    check(pprof, reader.fault);
    return numbers;
}

static void add_to_table(struct pprof_parser *pprof, struct pprof_table *table, struct bytes message)
{
    struct pprof_numbers numbers = read_numbers(pprof, message);
    if (vec_push(pprof->heap, &table->items, numbers))
        *map_at(&table->places, numbers.of[PPROF_ID]) = table->items.count;
}

static void add_location(struct pprof_parser *pprof, struct bytes message)
{
    struct pprof_location location = {read_numbers(pprof, message), pprof->lines.count, 0, false};
    struct pb_reader reader = pb_reader_of(message);
    for (struct pb_field field; pb_next(&reader, &field);)
        if (field.tag == PB_TAG(PPROF_LOCATION_LINE, PB_BYTES))
            vec_push(pprof->heap, &pprof->lines, (struct pprof_line){read_numbers(pprof, field.bytes), 0});
    if (pprof->lines.count == location.first_line) // code without symbols is a frame all the same
        vec_push(pprof->heap, &pprof->lines, (struct pprof_line){0});
    location.line_count = pprof->lines.count - location.first_line;
    if (vec_push(pprof->heap, &pprof->locations, location))
        *map_at(&pprof->location_places, location.numbers.of[PPROF_ID]) = pprof->locations.count;
}

// Protobuf merges messages that follow one another, which would give the later ones the names of the first.
static bool is_concatenated(const struct pprof_parser *pprof)
{
    bool repeats_ids =
        pprof->location_places.count + (pprof->location_places.value_of_zero != 0) < pprof->locations.count;
    return pprof->time_count > 1 || (pprof->empty_string_count > 1 && repeats_ids);
}

static void read_definition(struct pprof_parser *pprof, const struct pb_field *field)
{
    pprof->time_count += field->tag == PB_TAG(PPROF_TIME, PB_VARINT) && field->value;
    pprof->empty_string_count += field->tag == PB_TAG(PPROF_STRING, PB_BYTES) && !field->bytes.size;
    if (field->tag == PB_TAG(PPROF_SAMPLE_TYPE, PB_BYTES))
        vec_push(pprof->heap, &pprof->sample_types, read_numbers(pprof, field->bytes));
    else if (field->tag == PB_TAG(PPROF_MAPPING, PB_BYTES))
        add_to_table(pprof, &pprof->mappings, field->bytes);
    else if (field->tag == PB_TAG(PPROF_LOCATION, PB_BYTES))
        add_location(pprof, field->bytes);
    else if (field->tag == PB_TAG(PPROF_FUNCTION, PB_BYTES))
        add_to_table(pprof, &pprof->functions, field->bytes);
    else if (field->tag == PB_TAG(PPROF_STRING, PB_BYTES))
        vec_push(pprof->heap, &pprof->strings, worker_intern(pprof->worker, field->bytes));
    else if (field->tag == PB_TAG(PPROF_TIME, PB_VARINT))
        pprof->worker->samples.origin.created_s = (int64_t)field->value / 1000000000;
    else if (field->tag == PB_TAG(PPROF_PERIOD_TYPE, PB_BYTES))
        pprof->period_type = read_numbers(pprof, field->bytes);
    else if (field->tag == PB_TAG(PPROF_PERIOD, PB_VARINT))
        pprof->period = field->value;
    else if (field->tag == PB_TAG(PPROF_DEFAULT_SAMPLE_TYPE, PB_VARINT))
        pprof->default_type = field->value;
}

// ---- Which value counts

static uint32_t string_at(struct pprof_parser *pprof, uint64_t index)
{
    if (index < pprof->strings.count)
        return pprof->strings.items[index];
    fail(pprof, "it refers to a string that the file lacks");
    return 0;
}

static struct bytes text_at(struct pprof_parser *pprof, uint64_t index)
{
    return worker_text(pprof->worker, string_at(pprof, index));
}

static bool choose_named(struct pprof_parser *pprof, struct bytes name)
{
    for (size_t i = 0; name.size && i < pprof->sample_types.count; i++) {
        if (bytes_equal(text_at(pprof, pprof->sample_types.items[i].of[PPROF_TYPE_NAME]), name)) {
            pprof->chosen = i;
            return true;
        }
    }
    return false;
}

static struct error *choose_wanted(struct pprof_parser *pprof, const char *wanted)
{
    if (choose_named(pprof, bytes_of(wanted)) || pprof->problem)
        return NULL;
    struct buffer names = {.heap = pprof->heap};
    VEC_EACH (type, &pprof->sample_types)
        buffer_format(&names, "%s%s", names.count ? ", " : "", text_at(pprof, type->of[PPROF_TYPE_NAME]).data);
    return error_new("it has no event %s, only %s", wanted, buffer_text(&names));
}

static void choose_default(struct pprof_parser *pprof)
{
    if (!choose_named(pprof, text_at(pprof, pprof->default_type)) && !choose_named(pprof, BYTES("samples")))
        pprof->chosen = pprof->sample_types.count - 1;
}

static void describe_value(struct pprof_parser *pprof)
{
    struct samples *samples = &pprof->worker->samples;
    const struct pprof_numbers *type = &pprof->sample_types.items[pprof->chosen];
    struct bytes unit = text_at(pprof, type->of[PPROF_TYPE_UNIT]);
    pprof->scale = max_i64(ns_per_unit(unit), 1);
    samples->origin.event = string_at(pprof, type->of[PPROF_TYPE_NAME]);
    if (ns_per_unit(unit) || bytes_is(unit, "bytes"))
        samples->unit = ns_per_unit(unit) ? WEIGHT_NS : WEIGHT_BYTES;
    else if (!bytes_is(text_at(pprof, type->of[PPROF_TYPE_NAME]), "samples"))
        samples->unit = WEIGHT_COUNT;
    else if (pprof->period_type.of[PPROF_TYPE_NAME])
        samples->origin.event = string_at(pprof, pprof->period_type.of[PPROF_TYPE_NAME]);
    samples->origin.period_ns = multiply_saturating(
        max_i64((int64_t)pprof->period, 0), ns_per_unit(text_at(pprof, pprof->period_type.of[PPROF_TYPE_UNIT])));
}

// ---- The second pass

static const struct pprof_numbers *find_in_table(const struct pprof_table *table, uint64_t id)
{
    uint64_t place = id ? map_get(&table->places, id) : 0;
    return place ? &table->items.items[place - 1] : NULL;
}

static uint32_t frame_of_line(struct pprof_parser *pprof, const struct pprof_location *location,
                              const struct pprof_numbers *line)
{
    const struct pprof_numbers *function = find_in_table(&pprof->functions, line->of[PPROF_LINE_FUNCTION]);
    if (!function && line->of[PPROF_LINE_FUNCTION])
        fail(pprof, "a sample refers to a function that the file lacks");
    uint32_t name = function ? string_at(pprof, function->of[PPROF_FUNCTION_NAME]) : 0;
    name = name || !function ? name : string_at(pprof, function->of[PPROF_FUNCTION_SYSTEM_NAME]);
    if (name)
        return samples_frame(pprof->worker,
                             (struct stack_frame){name, name, string_at(pprof, function->of[PPROF_FUNCTION_FILE]),
                                                  line_number((int64_t)line->of[PPROF_LINE_NUMBER])});
    const struct pprof_numbers *mapping = find_in_table(&pprof->mappings, location->numbers.of[PPROF_LOCATION_MAPPING]);
    return frame_of_object(pprof->worker, mapping ? text_at(pprof, mapping->of[PPROF_MAPPING_FILE]) : BYTES(""));
}

static void add_frames(struct pprof_parser *pprof, uint64_t location_id)
{
    uint64_t place = map_get(&pprof->location_places, location_id);
    if (!place) {
        fail(pprof, "a sample refers to a location that the file lacks");
        return;
    }
    struct pprof_location *location = &pprof->locations.items[place - 1];
    if ((pprof->frames.count + location->line_count) * sizeof(uint32_t) > WINDOW_LIMIT_BYTES)
        fail(pprof, "a stack is larger than the limit of 64 MiB");
    for (size_t i = location->line_count; !pprof->problem && i-- > 0;) {
        struct pprof_line *line = &pprof->lines.items[location->first_line + i];
        if (!location->resolved)
            line->frame = frame_of_line(pprof, location, &line->numbers);
        vec_push(pprof->heap, &pprof->frames, line->frame);
    }
    location->resolved = true;
}

static void read_sample(struct pprof_parser *pprof, const struct pb_field *outer)
{
    if (outer->tag != PB_TAG(PPROF_SAMPLE, PB_BYTES))
        return;
    size_t value_count = 0;
    int64_t weight = 0;
    pprof->sample_locations.count = pprof->frames.count = 0;
    struct pb_reader reader = pb_reader_of(outer->bytes);
    for (struct pb_field field; pb_next(&reader, &field);) {
        if (pb_number(&field) > PPROF_SAMPLE_VALUE)
            continue;
        struct pb_repeated repeated = pb_repeated_of(&field);
        for (uint64_t value; pb_next_repeated(&repeated, &value);) {
            if (pb_number(&field) == PPROF_SAMPLE_LOCATION)
                vec_push(pprof->heap, &pprof->sample_locations, value);
            else if (value_count++ == pprof->chosen)
                weight = multiply_saturating((int64_t)value, pprof->scale);
        }
        check(pprof, repeated.packed.fault);
    }
    check(pprof, reader.fault);
    if (value_count != pprof->sample_types.count)
        fail(pprof, "a sample does not have one value for each sample type");
    for (size_t i = pprof->sample_locations.count; i-- > 0;)
        add_frames(pprof, pprof->sample_locations.items[i]);
    if (weight && !pprof->problem)
        samples_add(pprof->worker,
                    (struct stack_sample){UNKNOWN, weight,
                                          memo_stack_of(&pprof->memo, pprof->frames.items, pprof->frames.count), 0, -1,
                                          false});
}

// Where a pass ended, and why.
struct pass_end {
    struct fault fault;
    uint64_t offset;
};

static struct error *read_pass(struct pprof_parser *pprof, const struct input_file *input,
                               _Atomic uint64_t *progress_bytes,
                               void (*read)(struct pprof_parser *, const struct pb_field *), struct pass_end *end)
{
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, pprof->heap, input->file, SOURCE_BINARY);
    window.source.progress_bytes = progress_bytes;
    end->offset = 0;
    for (struct pb_field field; !err && !heap_failed(pprof->heap) && window_field(&window, &field);) {
        read(pprof, &field);
        if (pprof->problem)
            break;
        end->offset = window_offset(&window);
    }
    end->fault = window.source.fault;
    return err;
}

static struct error *read_profile(struct pprof_parser *pprof, const struct input_file *input,
                                  const struct read_options *options)
{
    struct pass_end definitions, samples;
    struct error *err = read_pass(pprof, input, NULL, read_definition, &definitions);
    if (err || heap_failed(pprof->heap))
        return err;
    uint64_t offset = definitions.offset;
    if (is_concatenated(pprof))
        return error_new("it holds several profiles that were concatenated; write each to a file of its own");
    if (!pprof->sample_types.count)
        fail(pprof, "it has no sample type");
    if (!options->samples.event)
        choose_default(pprof);
    else if ((err = choose_wanted(pprof, options->samples.event)))
        return err;
    if (!pprof->problem)
        describe_value(pprof);
    if (!pprof->problem) {
        samples_thread(pprof->worker, UNKNOWN, UNKNOWN, 0);
        if ((err = read_pass(pprof, input, options->progress_bytes, read_sample, &samples)))
            return err;
        offset = samples.offset;
    }
    if (pprof->problem && definitions.fault.kind)
        return error_new("byte %llu: %s, and the names of its frames are lost", (unsigned long long)definitions.offset,
                         definitions.fault.reason);
    if (pprof->problem)
        return error_new("byte %llu: %s", (unsigned long long)offset, pprof->problem);
    worker_notice_fault(pprof->worker, definitions.fault, definitions.offset);
    return NULL;
}

static struct error *read_pprof(const struct input_file *input, const struct read_options *options,
                                struct worker *worker)
{
    struct pprof_parser pprof = {.worker = worker};
    memo_init(&pprof.memo, worker);
    pprof.heap = pprof.functions.places.heap = pprof.mappings.places.heap = pprof.location_places.heap =
        &pprof.memo.heap;
    struct error *err = read_profile(&pprof, input, options);
    memo_deinit(&pprof.memo);
    return err;
}

const struct reader pprof_reader = {.format = "pprof", .sniff = sniff, .read = read_pprof, .chooses_event = true};
