// The lists of words that completion offers for more than one command.
#include "analyze/analysis.h"
#include "cli/command.h"
#include "output/export/exporter.h"
#include "output/rows.h"

struct choice choose_command(const struct call *call, size_t index)
{
    (void)call;
    const struct command *command = command_at(index);
    return command ? (struct choice){command->name, command->purpose} : (struct choice){0};
}

struct choice choose_table(const struct call *call, size_t index)
{
    (void)call;
    const struct analysis *analysis = analysis_at(index);
    return analysis ? (struct choice){analysis->table.name, analysis->table.help} : (struct choice){0};
}

struct choice choose_column(const struct call *call, size_t index)
{
    bool names_table = call->command->choices == choose_table && call->operands.count;
    const struct analysis *analysis = names_table ? analysis_named(call->operands.items[0]) : NULL;
    if (!analysis || index >= analysis->table.column_count)
        return (struct choice){0};
    return (struct choice){analysis->table.columns[index].name, analysis->table.columns[index].help};
}

struct choice choose_row_format(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < FORMAT_COUNT ? row_format_names[index] : NULL, NULL};
}

struct choice choose_export_format(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){exporter_at(index) ? exporter_at(index)->name : NULL, NULL};
}
