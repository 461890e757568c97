// Words the warnings of reading.
#include "output/caveats.h"

#include "output/figures.h"

enum { MOST_FILES_WARNED_OF = 20, MOST_IF_COMMON = 5 };

const char *as_sentence(struct heap *heap, const char *message)
{
    struct buffer text = {.heap = heap};
    buffer_format(&text, "%s%s", message, bytes_ends(bytes_of(message), ".") ? "" : ".");
    if (text.count && *message >= 'a' && *message <= 'z')
        text.items[0] = (char)(*message - 'a' + 'A');
    return buffer_text(&text);
}

// Some warnings are the same for every worker of a run, such as those of a killed one.
size_t notice_most_warnings(enum notice_kind kind)
{
    bool is_common = kind == NOTICE_stream_incomplete || kind == NOTICE_metadata_missing ||
                     kind == NOTICE_input_untimed || kind == NOTICE_marker_unmatched ||
                     kind == NOTICE_cycle_incomplete || kind == NOTICE_several_launches;
    return is_common ? MOST_IF_COMMON : MOST_FILES_WARNED_OF;
}

void add_notice_warning(struct buffer *out, const struct notice *notice, const char *message)
{
    buffer_format(out, "%s: ", notice->file);
    if (notice->first_offset != UNKNOWN)
        buffer_format(out, "byte %lld: ", (long long)notice->first_offset);
    buffer_format(out, "%s [%s", message, notice_types[notice->kind].word);
    if (notice->count > 1) {
        buffer_add_text(out, ", ");
        add_counted(out, notice->count, "time");
    }
    buffer_add_char(out, ']');
}

const char *say_more_notices(struct heap *heap, enum notice_kind kind, size_t file_count)
{
    return file_count <= notice_most_warnings(kind)
               ? NULL
               : heap_format(heap, "%zu more files have the notice %s; `tracelode table notices` lists them",
                             file_count - notice_most_warnings(kind), notice_types[kind].word);
}

const char *say_saved_is_narrowed(struct heap *heap, const char *run_name)
{
    return heap_format(
        heap, "%s is a saved run, so findings and other tables that combine workers still cover all its workers",
        run_name);
}
