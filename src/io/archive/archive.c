// A member that is stored as it is, is a range of the archive's bytes. Those of a compressed tar come from a packed
// copy, which is made in one pass. Other members are decoded as they are read.
#include "io/archive/archive.h"

#include "base/arith.h"
#include "io/archive/decoder.h"
#include "io/source.h"

#include <errno.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// An archive, with those within it, may expand to FREE_MIB and MOST_EXPANSION times its size. Traces expand 10 to 50
// times. A name counts for more than its bytes, as it is kept in memory several times over.
enum { FREE_MIB = 256, MOST_EXPANSION = 200, NAME_WEIGHT = 16, MOST_DEPTH = 3, MOST_PATH_BYTES = 4096 };
#define PIECE_BYTES MIB

struct opened_archive {
    struct archive_folder folder;
    struct heap heap;
    struct file_ref file;
    struct file_status status;
    struct opened_archive *outer; // that it is a member of, or null
    size_t depth;                 // 1 without an outer one
    enum archive_format format;
    uint64_t file_bytes;
    bool has_copy;
    struct packed_copy copy;
    struct member_tree tree;
    _Atomic int64_t allowance_bytes; // of the outermost: how much more may be expanded
    // Under `shared_lock`.
    size_t user_count;
    struct opened_archive *next;
};

bool is_archive_name(struct bytes name)
{
    static const char *const suffixes[] = {".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.zstd", ".tzst", ".zip"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (name.size >= strlen(suffixes[i]) &&
            bytes_is_caseless(bytes_after(name, name.size - strlen(suffixes[i])), suffixes[i]))
            return true;
    return false;
}

static struct opened_archive *archive_of(struct file_ref file) { return (struct opened_archive *)file.system; }

static int open_bytes(const struct opened_archive *archive, struct archive_bytes *bytes)
{
    *bytes = (struct archive_bytes){archive->format, archive->has_copy ? &archive->copy : NULL};
    int failure = bytes->copy ? 0 : file_open(archive->file, &bytes->file);
    if (failure || bytes->copy || bytes->file.size_bytes == archive->file_bytes)
        return failure;
    file_close(&bytes->file);
    return error_code_new("the archive changed while it was read");
}

// ---- The file system

static int find(struct file_ref file, enum file_links links, const struct member **member)
{
    const struct opened_archive *archive = archive_of(file);
    size_t size = strlen(archive->file.path);
    if (strncmp(file.path, archive->file.path, size) != 0 || (file.path[size] && file.path[size] != '/'))
        return ENOENT;
    return member_tree_find(&archive->tree, bytes_of(file.path + size), links, member);
}

static int member_stat(struct file_ref file, enum file_links links, struct file_status *status)
{
    const struct opened_archive *archive = archive_of(file);
    const struct member *member;
    int failure = find(file, links, &member);
    if (failure)
        return failure;
    // All spooled files have one identity.
    uint64_t seed = file_is_spooled(archive->file) ? (uintptr_t)archive : 0;
    *status = (struct file_status){member->content.type,
                                   {XXH3_64bits_withSeed(archive->status.identity, sizeof status->identity, seed),
                                    (uint64_t)(member - archive->tree.members.items)},
                                   archive->status.version};
    return 0;
}

static int member_list(struct file_ref folder, struct heap *heap, struct folder_entries *entries)
{
    const struct member_tree *tree = &archive_of(folder)->tree;
    const struct member *member;
    int failure = find(folder, FOLLOW_LINKS, &member);
    if (failure || member->content.type != FILE_TYPE_FOLDER)
        return failure ? failure : ENOTDIR;
    for (uint32_t child = member->first_child; child; child = member->next_sibling) {
        member = &tree->members.items[child];
        vec_push(heap, entries,
                 (struct folder_entry){heap_text(heap, strpool_get(&tree->names, member->name)), member->content.type});
    }
    return 0;
}

struct opened_member {
    struct member_content content;
    struct archive_bytes bytes;
    // Of a member that is encoded.
    pthread_mutex_t lock;
    struct decoder decoder;
    bool has_copy; // made for a reader that leaves the order
    struct packed_copy copy;
};

static int member_open(struct file_ref file, struct opened_file *handle)
{
    const struct member *found;
    int failure = find(file, FOLLOW_LINKS, &found);
    if (failure || found->content.type != FILE_TYPE_REGULAR)
        return failure ? failure : found->content.type == FILE_TYPE_FOLDER ? EISDIR : ENOENT;
    if (found->content.storage == MEMBER_ENCRYPTED)
        return error_code_new("it is encrypted; unpack the archive first");
    struct opened_member *member = malloc(sizeof *member);
    if (!member)
        return ENOMEM;
    *member = (struct opened_member){found->content, .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((failure = open_bytes(archive_of(file), &member->bytes))) {
        free(member);
        return failure;
    }
    if (member->content.storage == MEMBER_ENCODED)
        decoder_start_member(&member->decoder, &member->bytes, member->content.offset);
    handle->object = member;
    handle->size_bytes = member->content.size_bytes;
    handle->is_sequential = member->content.storage == MEMBER_ENCODED || member->bytes.file.is_sequential;
    return 0;
}

static void copy_member(struct opened_member *member)
{
    struct decoder *decoder = &member->decoder;
    decoder_deinit(decoder);
    decoder_start_member(decoder, &member->bytes, member->content.offset);
    packed_copy_init(&member->copy, NULL);
    member->has_copy = true;
    char *room = malloc(PIECE_BYTES);
    for (size_t size = 1; room && size && !heap_failed(&member->copy.heap);) {
        size = decoder_read(decoder, room, min_size(PIECE_BYTES, member->content.size_bytes - decoder->offset));
        packed_copy_add(&member->copy, (struct bytes){room, size});
    }
    if (!room || !packed_copy_finish(&member->copy)) {
        member->copy.size_bytes = 0;
        decoder->failure = ENOMEM;
    }
    free(room);
}

// A failure is held back until the bytes before it are delivered. The checksum comes at the end, so the last byte
// waits for that.
static int read_encoded(struct opened_member *member, uint64_t offset, char *out, size_t size, size_t *count)
{
    struct decoder *decoder = &member->decoder;
    if (!member->has_copy && offset != decoder->offset)
        copy_member(member);
    int failure = 0;
    if (member->has_copy)
        failure = packed_copy_read(&member->copy, offset, out, size, count);
    else
        *count = decoder_read(decoder, out, size);
    if (!failure && offset + *count == member->content.size_bytes) {
        if (decoder_read(decoder, &(char){0}, 1) && !decoder->failure)
            decoder->failure = error_code_new("it is longer than the archive says");
        *count -= decoder->failure != 0;
    }
    return failure || *count ? failure : decoder->failure;
}

static int member_read_at(const struct opened_file *handle, uint64_t offset, char *out, size_t size, size_t *count)
{
    struct opened_member *member = (struct opened_member *)handle->object;
    *count = 0;
    if (offset >= handle->size_bytes || !size)
        return 0;
    size = min_size(size, handle->size_bytes - offset);
    if (member->content.storage == MEMBER_PLAIN)
        return archive_bytes_read(&member->bytes, member->content.offset + offset, out, size, count);
    pthread_mutex_lock(&member->lock);
    int failure = read_encoded(member, offset, out, size, count);
    pthread_mutex_unlock(&member->lock);
    return failure;
}

static void member_close(const struct opened_file *handle)
{
    struct opened_member *member = (struct opened_member *)handle->object;
    decoder_deinit(&member->decoder);
    packed_copy_deinit(&member->copy);
    file_close(&member->bytes.file);
    free(member);
}

// Another process finds the archive by its name. It would have to inflate all of a compressed one for a few members.
static bool member_is_shared(struct file_ref file)
{
    const struct opened_archive *archive = archive_of(file);
    return !archive->has_copy && !archive->outer && is_archive_name(bytes_of(archive->file.path)) &&
           file_is_shared(archive->file);
}

static const struct file_system members = {.stat = member_stat,
                                           .list = member_list,
                                           .open = member_open,
                                           .read_at = member_read_at,
                                           .close = member_close,
                                           .is_shared = member_is_shared};

// ---- Listing

static _Atomic int64_t *allowance_of(struct opened_archive *archive)
{
    while (archive->outer)
        archive = archive->outer;
    return &archive->allowance_bytes;
}

static struct error *charge(struct opened_archive *archive, uint64_t size_bytes)
{
    _Atomic int64_t *allowance = allowance_of(archive);
    if (*allowance >= 0 && size_bytes <= (uint64_t)*allowance) {
        *allowance -= (int64_t)size_bytes;
        return NULL;
    }
    *allowance = 0;
    return error_new(
        "it expands without end, past the limit of %d MiB and %d times its size; if you trust it, unpack it first",
        FREE_MIB, MOST_EXPANSION);
}

// Only what has been read of the outermost file earns allowance, so that a long tail excuses nothing.
static void allow(struct opened_archive *archive, uint64_t file_bytes)
{
    if (!archive->outer)
        archive->allowance_bytes =
            add_saturating(archive->allowance_bytes, multiply_saturating((int64_t)file_bytes, MOST_EXPANSION));
}

static struct error *make_copy(struct opened_archive *archive, struct source *source, struct bytes head)
{
    char *room = heap_resize(&source->heap, NULL, PIECE_BYTES, 1);
    struct error *err = NULL;
    uint64_t allowed_offset = 0;
    for (struct bytes piece = head; room && !err && piece.size && packed_copy_add(&archive->copy, piece);) {
        piece = (struct bytes){room, source_read(source, room, PIECE_BYTES)};
        allow(archive, source->file_offset - allowed_offset);
        allowed_offset = source->file_offset;
        err = charge(archive, piece.size);
    }
    return err || (room && packed_copy_finish(&archive->copy)) ? err : error_no_memory();
}

static bool add_member(struct opened_archive *archive, struct archive_header header)
{
    struct member_tree *tree = &archive->tree;
    const struct member *linked;
    if (!header.path || strlen(header.path) > MOST_PATH_BYTES ||
        (header.content.target && strlen(header.content.target) > MOST_PATH_BYTES))
        return false;
    if (header.hard_link) {
        if (member_tree_find(tree, bytes_of(header.hard_link), KEEP_LINKS, &linked))
            return false;
        header.content = linked->content;
    } else if (header.content.target) {
        header.content.target = heap_text(tree->heap, bytes_of(header.content.target));
    }
    // PowerShell and .NET write a zip's paths with backslashes.
    char path[MOST_PATH_BYTES + 1];
    bool is_from_windows = archive->format == FORMAT_ZIP && !strchr(header.path, '/');
    size_t size = strlen(header.path);
    for (size_t i = 0; i < size; i++)
        path[i] = (char)(is_from_windows && header.path[i] == '\\' ? '/' : header.path[i]);
    if (size && path[size - 1] == '/')
        header.content = (struct member_content){FILE_TYPE_FOLDER};
    return member_tree_add(tree, (struct bytes){path, size}, header.content);
}

// Members of a zip may overlap, and links repeat them. So all that readers would be given is weighed too, less what
// was charged for the copy.
static struct error *charge_members(struct opened_archive *archive)
{
    const struct member_tree *tree = &archive->tree;
    int64_t total_bytes = 0;
    VEC_EACH (member, &tree->members) {
        const struct member *target = member;
        if (member->content.target && member_tree_follow(tree, member, &target))
            continue;
        accumulate(&total_bytes, (int64_t)target->content.size_bytes);
    }
    return charge(archive, (uint64_t)max_i64(0, total_bytes - (int64_t)archive->copy.size_bytes));
}

// `*damage` is for what leaves the members so far usable.
static struct error *list_members(struct opened_archive *archive, struct error **damage)
{
    struct archive_bytes bytes;
    int failure = open_bytes(archive, &bytes);
    if (failure)
        return error_system(failure, "cannot open it");
    struct decoder decoder;
    decoder_start_listing(&decoder, &bytes);
    struct error *err = NULL;
    size_t unusable_count = 0;
    uint64_t decoded_bytes = 0;
    for (struct archive_header header; !err && !heap_failed(&archive->heap);) {
        uint64_t path_bytes = archive->tree.path_bytes, left_bytes = (uint64_t)*allowance_of(archive);
        if (!decoder_next(&decoder, left_bytes, &header))
            break;
        unusable_count += !add_member(archive, header);
        decoded_bytes += decoder.offset;
        err = charge(archive, decoded_bytes > left_bytes ? decoded_bytes
                                                         : NAME_WEIGHT * (archive->tree.path_bytes - path_bytes));
    }
    if (!*damage && decoder.failure)
        *damage = error_system(decoder.failure, "cannot list all of it");
    else if (!*damage && unusable_count)
        *damage = error_new("%zu of its members are left out, as their names are too long, cannot be decoded, clash "
                            "or link to nothing",
                            unusable_count);
    decoder_deinit(&decoder);
    file_close(&bytes.file);
    return err ? err : charge_members(archive);
}

static void read_archive(struct opened_archive *archive, struct source *source, struct bytes head)
{
    struct error *damage = NULL, *err = decoder_load();
    if (!err && archive->depth > MOST_DEPTH)
        err = error_new("it lies past the limit of %d archives within one another", MOST_DEPTH);
    archive->has_copy = source->compression || source->handle.is_sequential;
    if (!err && archive->has_copy)
        err = make_copy(archive, source, head);
    else
        allow(archive, archive->file_bytes);
    if (!err && source->fault.kind)
        damage = error_new("cannot list all of it: %s", source->fault.reason);
    source_deinit(source);
    err = err ? err : list_members(archive, &damage);
    if (err) {
        error_destroy(damage);
        packed_copy_deinit(&archive->copy);
        packed_copy_init(&archive->copy, NULL);
        member_tree_init(&archive->tree, &archive->heap);
    }
    archive->folder.problem = err ? err : damage;
    archive->folder.is_partial = archive->tree.members.count > 1;
}

// ---- Opening, and sharing what is open

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;
static struct opened_archive *shared;

static struct opened_archive *find_shared(struct file_ref file, const struct file_status *status)
{
    pthread_mutex_lock(&shared_lock);
    struct opened_archive *archive = status->version ? shared : NULL;
    while (archive && (archive->status.version != status->version || archive->file.system != file.system ||
                       strcmp(archive->file.path, file.path) != 0))
        archive = archive->next;
    if (archive)
        archive->user_count++;
    pthread_mutex_unlock(&shared_lock);
    return archive;
}

bool archive_open(struct file_ref file, struct thread_pool *pool, struct archive_folder **folder)
{
    struct file_status status;
    *folder = NULL;
    if (file_stat(file, FOLLOW_LINKS, &status) || status.type != FILE_TYPE_REGULAR ||
        (*folder = (struct archive_folder *)find_shared(file, &status)))
        return true;
    CLEANUP(source_deinit) struct source source = {0};
    char room[ARCHIVE_HEAD_BYTES];
    struct error *err = source_open(&source, (struct file_ref){file.path, file.system}, SOURCE_BINARY);
    struct bytes head = {room, err ? 0 : source_read(&source, room, sizeof room)};
    bool lacks_memory = err && err->code == ENOMEM;
    error_destroy(err);
    enum archive_format format = archive_format_of(head);
    struct opened_archive *archive = format ? malloc(sizeof *archive) : NULL;
    if (!archive)
        return !format && !lacks_memory;
    struct opened_archive *outer = file.system && file.system->open == member_open ? archive_of(file) : NULL;
    *archive = (struct opened_archive){.folder.system = members,
                                       .status = status,
                                       .outer = outer,
                                       .depth = outer ? outer->depth + 1 : 1,
                                       .format = format,
                                       .file_bytes = source.file_bytes,
                                       .allowance_bytes = FREE_MIB * MIB,
                                       .user_count = 1};
    archive->file = (struct file_ref){heap_text(&archive->heap, bytes_of(file.path)), file.system};
    packed_copy_init(&archive->copy, pool);
    member_tree_init(&archive->tree, &archive->heap);
    read_archive(archive, &source, head);
    bool is_sound = !heap_failed(&archive->heap);
    pthread_mutex_lock(&shared_lock);
    if (outer)
        outer->user_count++;
    // A failure of the system may pass, so the next who asks tries again.
    if (is_sound && !(archive->folder.problem && archive->folder.problem->code)) {
        archive->next = shared;
        shared = archive;
    }
    pthread_mutex_unlock(&shared_lock);
    if (is_sound)
        *folder = &archive->folder;
    else
        archive_close(&archive->folder);
    return is_sound;
}

void archive_close(struct archive_folder *folder)
{
    pthread_mutex_lock(&shared_lock);
    for (struct opened_archive *archive = (struct opened_archive *)folder; archive && !--archive->user_count;) {
        struct opened_archive **link = &shared, *outer = archive->outer;
        while (*link && *link != archive)
            link = &(*link)->next;
        if (*link)
            *link = archive->next;
        error_destroy((struct error *)archive->folder.problem);
        packed_copy_deinit(&archive->copy);
        heap_deinit(&archive->heap);
        free(archive);
        archive = outer;
    }
    pthread_mutex_unlock(&shared_lock);
}
