// The findings, which lead the summary.
#include "analyze/findings/findings.h"

#include "analyze/findings/kinds.h"
#include "output/summary/sections.h"

enum { MOST_IN_FULL = 3, MOST_SHOWN = 8, INDENT = 5 };

static void write_title(struct summary *summary, const struct table *table, const struct findings_row *row)
{
    struct buffer *out = summary->out;
    buffer_format(out, "%*lld  ", INDENT - 2, (long long)row->priority);
    style_ink(summary->style, INK_YELLOW, out);
    buffer_add_text(out, finding_title(table_text(table, row->kind)));
    style_ink(summary->style, INK_PLAIN, out);
    if (row->at_stake_pct != UNKNOWN) {
        buffer_add_text(out, ": ");
        add_readable_cell(out, summary->style, COLUMN_PERCENT, row->at_stake_pct);
    }
    if (row->at_stake_ns != UNKNOWN) {
        buffer_add_text(out, ", ");
        add_duration(out, summary->style, row->at_stake_ns);
        buffer_add_text(out, " in all");
    }
    buffer_add_char(out, '\n');
}

// One that starts with a space is there to be copied, and is not broken.
static void write_paragraph(struct summary *summary, struct bytes text)
{
    struct style style = summary->style;
    style.width = bytes_starts(text, " ") ? 0 : style.width;
    CLEANUP(buffer_deinit) struct buffer printable = {.heap = summary->heap};
    text_add_printable(&printable, text);
    buffer_repeat(summary->out, " ", INDENT);
    text_add_wrapped(summary->out, style, buffer_bytes(&printable), INDENT);
}

static void write_lines(struct summary *summary, struct bytes text)
{
    while (text.size) {
        const char *end = memchr(text.data, '\n', text.size);
        struct bytes line = end ? bytes_between(text.data, end) : text;
        write_paragraph(summary, line);
        text = bytes_after(text, line.size + (end != NULL));
    }
}

static void write_command(struct summary *summary, struct bytes command)
{
    const char *path = bytes_find(command, COMMAND_PATH);
    if (!path || !summary->selector)
        return;
    buffer_repeat(summary->out, " ", INDENT);
    style_ink(summary->style, INK_DIM, summary->out);
    text_add_printable(summary->out,
                       bytes_of(heap_format(summary->heap, "%.*s %s%s", (int)(path - command.data), command.data,
                                            summary->selector, path + strlen(COMMAND_PATH))));
    style_ink(summary->style, INK_PLAIN, summary->out);
    buffer_add_char(summary->out, '\n');
}

void summary_findings(struct summary *summary)
{
    const struct table *table = summary_table(summary, &findings_analysis, DELIVER_ROWS);
    bool cut = table->row_count > MOST_SHOWN;
    const char *remark = cut ? heap_format(summary->heap, "the first %d of %zu", MOST_SHOWN, table->row_count) : "";
    summary_heading(summary, "Findings", table->row_count ? remark : "none");
    for (size_t i = 0; i < min_size(table->row_count, MOST_SHOWN); i++) {
        const struct findings_row *row = table_row(table, i);
        write_title(summary, table, row);
        write_paragraph(summary, table_text(table, row->message));
        if (i >= MOST_IN_FULL)
            continue;
        write_lines(summary, table_text(table, row->advice));
        write_command(summary, table_text(table, row->command));
    }
    if (table->row_count > MOST_IN_FULL)
        summary_suggest(summary, "table findings", "--format json", "all findings, with their advice");
}
