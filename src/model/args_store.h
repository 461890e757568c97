// Text that is seldom wanted, such as events' arguments, kept compressed in blocks.
#pragma once

#include "base/buffer.h"

#include <stdint.h>

struct archive_block {
    char *packed;
    size_t packed_bytes, text_bytes;
};

struct archive {
    VEC(struct archive_block) blocks;
};

// A block in the making. Any thread may fill and pack one of its own. Start with archive_draft_init.
struct archive_draft {
    struct buffer text, packed;
    struct ZSTD_CCtx_s *compressor;
};

void archive_draft_init(struct archive_draft *draft, struct heap *heap);
void archive_draft_deinit(struct archive_draft *draft);
void archive_draft_clear(struct archive_draft *draft);
// Returns the text's place in the draft, which holds less than 4 GiB.
int64_t archive_draft_add(struct archive_draft *draft, struct bytes text);
// Optional: does the costly part of archive_add.
void archive_draft_pack(struct archive_draft *draft);
// Returns what to add to a place in the draft to get its place in the archive.
int64_t archive_add(struct archive *archive, struct heap *heap, struct archive_draft *draft);

// Keeps the blocks that it unpacked last. It belongs to one thread; start as `{.archive = archive, .heap = heap}`.
struct archive_reader {
    const struct archive *archive;
    struct heap *heap;
    struct archive_copy {
        char *text;
        size_t block, used_at; // 0 if unused
    } copies[16];
    size_t uses;
};

enum { ARCHIVE_PADDING = 128 };

// Valid until the next call. ARCHIVE_PADDING readable bytes follow it. Empty when the heap fails.
struct bytes archive_read(struct archive_reader *reader, int64_t place);
