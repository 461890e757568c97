#include "analyze/findings/rule.h"

#include "analyze/findings/findings.h"
#include "base/shell.h"

const struct column candidate_columns[] = {CANDIDATE_COLUMNS(COLUMN)};

// Adds an option whose value is a pattern that matches just this text.
static void add_pattern(struct buffer *command, const char *option, struct bytes text, const char *special)
{
    if (!text.size)
        return;
    CLEANUP(buffer_deinit) struct buffer pattern = {.heap = command->heap};
    for (size_t i = 0; i < text.size; i++) {
        buffer_repeat(&pattern, "\\", strchr(special, text.data[i]) != NULL);
        buffer_add_char(&pattern, text.data[i]);
    }
    buffer_format(command, " %s ", option);
    text_add_shell_word(command, buffer_bytes(&pattern));
}

static int64_t command_cell(struct table *table, const struct evidence *evidence)
{
    if (!evidence->table)
        return UNKNOWN;
    CLEANUP(buffer_deinit) struct buffer command = {.heap = table->heap};
    buffer_format(&command, "tracelode table %s" COMMAND_PATH, evidence->table);
    add_pattern(&command, "--worker", evidence->worker, "\\*?[");
    add_pattern(&command, "--match", evidence->match, "\\*?[.+(){|^$");
    if (evidence->options)
        buffer_format(&command, " %s", evidence->options);
    return table_intern(table, buffer_bytes(&command));
}

static int64_t workers_cell(struct table *table, const struct finding *finding)
{
    CLEANUP(buffer_deinit) struct buffer names = {.heap = table->heap};
    for (size_t i = 0; i <= finding->worker_count; i++) {
        struct bytes name = i ? finding->workers[i - 1] : finding->worker;
        buffer_add(&names, name);
        if (name.size)
            buffer_add_char(&names, WORKER_END);
    }
    return table_intern(table, buffer_bytes(&names));
}

static struct candidate_row *add_row(struct table *table, enum finding_kind kind, struct bytes worker,
                                     const int64_t *claims_ns)
{
    struct candidate_row *row = table_add(table);
    row->kind = table_intern_text(table, finding_word(kind));
    row->culprit = worker.size ? table_intern(table, worker) : UNKNOWN;
    SHARES_FILL_ROW(row, claims_ns);
    return row;
}

void finding_add(struct table *table, const struct finding *finding)
{
    struct candidate_row *row = add_row(table, finding->kind, finding->worker, finding->claims_ns);
    row->workers = workers_cell(table, finding);
    row->subject = finding->subject.size ? table_intern(table, finding->subject) : UNKNOWN;
    row->at_stake_ns = finding->whole_ns > 0 ? finding->at_stake_ns : UNKNOWN;
    row->whole_ns = finding->whole_ns;
    row->not_time = finding->not_time;
    row->least_ns = finding->least_ns;
    row->message = table_intern_text(table, finding->message);
    row->advice = table_intern_text(table, finding->advice);
    row->command = command_cell(table, &finding->evidence);
}

void finding_claim(struct table *table, enum finding_kind kind, struct bytes worker, const int64_t *claims_ns)
{
    add_row(table, kind, worker, claims_ns);
}
