// The line that says how much of the devices' peak the model used, and on how much of the kernels' time that rests.
#include "analyze/device/utilisation.h"

#include "output/rows.h"
#include "output/summary/sections.h"

void summary_utilisation(struct summary *summary)
{
    const struct utilisation_row *row = table_first_row(summary_table(summary, &utilisation_analysis, DELIVER_MERGED));
    if (row->tflops == UNKNOWN)
        return;
    struct buffer line = {.heap = summary->heap};
    double tflops = cell_real(row->tflops);
    enum { MOST_OF_IT = 5000 }; // in hundredths of a percent
    buffer_repeat(&line, "at least ", row->covered_pct < MOST_OF_IT);
    if (row->peak_pct != UNKNOWN) {
        add_readable_cell(&line, summary->style, COLUMN_PERCENT, row->peak_pct);
        buffer_add_text(&line, " of the peak, ");
    }
    buffer_format(&line, "%.*f TFLOP/s per device; FLOPs are known for ", tflops < 1 ? 2 : tflops < 100, tflops);
    add_readable_cell(&line, summary->style, COLUMN_PERCENT, row->covered_pct);
    buffer_add_text(&line, " of kernel time");
    summary_heading(summary, "Utilisation", buffer_text(&line));
}
