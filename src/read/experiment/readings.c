// Means of CSV columns, and energy from a battery's current and voltage, by the trapezoidal rule and by the mean power.
#include "read/experiment/readings.h"

#include "base/sort.h"
#include "stats/distribution.h"

#include <math.h>

// What Android's BatteryManager gives for a property that it cannot read.
#define NO_READING (-2147483648.0)
// No phone that is awake draws less than 10 mA, or more than 10 A.
#define LEAST_MICROAMPS 10000
// Batteries have from one to four cells, of 2.5 to 4.5 V each.
enum { LEAST_BATTERY_MV = 2000, MOST_BATTERY_MV = 20000 };

double readings_get(const struct readings *readings, const char *metric)
{
    VEC_EACH (known, readings)
        if (strcmp(known->metric, metric) == 0)
            return known->value;
    return NAN;
}

void readings_add(struct readings *readings, const char *metric, double value)
{
    if (!isfinite(value) || !*metric || !isnan(readings_get(readings, metric)))
        return;
    if (readings->count < MOST_METRICS)
        vec_push(readings->heap, readings, (struct metric_value){metric, value});
    else
        readings->excess_count++;
}

static bool is_clock(struct bytes name)
{
    return bytes_is_caseless(name, "timestamp") || bytes_is_caseless(name, "datetime") ||
           bytes_is_caseless(name, "date");
}

static bool is_missing(struct bytes field)
{
    return !field.size || bytes_is_caseless(field, "nan") || bytes_is(field, "None") || bytes_is(field, "NA");
}

void readings_add_means(struct readings *readings, struct bytes csv_text)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct csv csv;
    csv_init(&csv, &scratch, csv_text);
    struct column_sum {
        double sum, count;
    } *sums = HEAP_ARRAY(&scratch, struct column_sum, csv.header.count);
    while (sums && csv_next(&csv)) {
        for (int i = 0; (size_t)i < min_size(csv.header.count, csv.fields.count); i++) {
            double value = NAN;
            if (is_missing(csv_field(&csv, i)) || (csv_real(&csv, i, &value) && value == NO_READING))
                continue;
            sums[i].sum += value;
            sums[i].count++;
        }
    }
    for (size_t i = 0; sums && i < csv.header.count; i++) {
        double number; // a file without a header has numbers for names
        struct bytes name = csv.header.items[i];
        if (sums[i].count > 0 && !is_clock(name) && !text_to_real(name, true, &number))
            readings_add(readings, heap_text(readings->heap, name), sums[i].sum / sums[i].count);
    }
    if (heap_failed(&scratch))
        heap_fail(readings->heap);
}

// ---- Energy

double battery_voltage_mv(double reported)
{
    const double readings_mv[] = {reported, reported * 1000, reported / 1000};
    for (size_t i = 0; i < COUNT_OF(readings_mv); i++)
        if (readings_mv[i] >= LEAST_BATTERY_MV && readings_mv[i] <= MOST_BATTERY_MV)
            return readings_mv[i];
    return NAN;
}

struct battery_sample {
    double time_ms, current, voltage_mv;
};

static bool is_earlier(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct battery_sample *)a)->time_ms < ((const struct battery_sample *)b)->time_ms;
}

static bool take_sample(const struct csv *csv, const int *columns, struct battery_sample *sample)
{
    return csv_real(csv, columns[0], &sample->time_ms) && csv_real(csv, columns[1], &sample->current) &&
           csv_real(csv, columns[2], &sample->voltage_mv) && sample->current != NO_READING &&
           sample->voltage_mv != NO_READING && fabs(sample->time_ms) < 1e15;
}

struct energy energy_of(struct heap *heap, struct bytes csv_text, enum current_unit unit)
{
    struct csv csv;
    csv_init(&csv, heap, csv_text);
    int columns[] = {csv_column(&csv, "Timestamp"), csv_column(&csv, "BATTERY_PROPERTY_CURRENT_NOW"),
                     csv_column(&csv, "EXTRA_VOLTAGE")};
    VEC(struct battery_sample) samples = {0};
    VEC(double) currents = {0};
    size_t rescaled_count = 0, impossible_count = 0;
    for (struct battery_sample sample; csv_next(&csv);) {
        if (!take_sample(&csv, columns, &sample))
            continue;
        double reported = sample.voltage_mv;
        if (isnan(sample.voltage_mv = battery_voltage_mv(reported))) {
            impossible_count++;
            continue;
        }
        rescaled_count += sample.voltage_mv != reported;
        if (vec_push(heap, &samples, sample) && sample.current != 0) // 0 is the same in every unit
            vec_push(heap, &currents, fabs(sample.current));
    }
    // A phone that cannot measure its current reports 0.
    if (!currents.count)
        return (struct energy){0, 0, CURRENT_GUESS, NAN, NAN, NAN, 0, impossible_count + samples.count};
    vec_sort(heap, &samples, is_earlier, NULL);
    // Android says µA, but some phones give mA.
    if (unit == CURRENT_GUESS)
        unit = reals_quantile(reals_sort(heap, currents.items, currents.count), 0.5) < LEAST_MICROAMPS ? CURRENT_MA
                                                                                                       : CURRENT_UA;
    double sum_w = 0, integral_j = 0, previous_w = 0, span_ms = vec_last(&samples)->time_ms - samples.items->time_ms;
    VEC_EACH (sample, &samples) {
        double power_w = fabs(sample->current) * sample->voltage_mv / (unit == CURRENT_MA ? 1e6 : 1e9);
        if (sample != samples.items)
            integral_j += (power_w + previous_w) / 2 * (sample->time_ms - sample[-1].time_ms) / 1000;
        sum_w += previous_w = power_w;
    }
    double mean_w = sum_w / (double)samples.count;
    return (struct energy){samples.count,
                           (int64_t)span_ms,
                           unit,
                           mean_w,
                           span_ms > 0 ? mean_w * span_ms / 1000 : NAN,
                           span_ms > 0 ? integral_j : NAN,
                           rescaled_count,
                           impossible_count};
}

void readings_add_energy(struct readings *readings, struct bytes csv_text, struct energy energy)
{
    readings_add(readings, "energy_trapz_j", energy.trapezoid_j);
    readings_add(readings, "avg_power_w", energy.mean_power_w);
    readings_add(readings, "energy_simple_j", energy.simple_j);
    readings_add_means(readings, csv_text);
}
