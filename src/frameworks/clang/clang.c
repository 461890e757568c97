// The names are those of llvm::TimeTraceScope in clang 9 and later.
#include "frameworks/clang/clang.h"

static const struct {
    const char *name;
    enum compiler_work work;
} spans[] = {
    {"Source", COMPILER_HEADER},
    {"InstantiateClass", COMPILER_TEMPLATE},
    {"InstantiateFunction", COMPILER_TEMPLATE},
    {"Frontend", COMPILER_FRONTEND},
    {"Backend", COMPILER_BACKEND},
    {"OptFunction", COMPILER_FUNCTION},
    {"PassManager<Function>", COMPILER_FUNCTION},
    {"PassManager<llvm::Function>", COMPILER_FUNCTION},
};

enum compiler_work compiler_work_named(struct bytes span_name)
{
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        if (bytes_is(span_name, spans[i].name))
            return spans[i].work;
    return COMPILER_OTHER;
}

static bool has_any(struct bytes text, const char *const *parts)
{
    while (*parts && !bytes_find(text, *parts))
        parts++;
    return *parts;
}

// A span is written when it ends, so the one around them all comes last.
bool compiler_wrote_text(struct bytes first_events)
{
    static const char *const early[] = {"\"Source\"",
                                        "\"Frontend\"",
                                        "\"ParseClass\"",
                                        "\"ParseTemplate\"",
                                        "\"ParseFunctionDefinition\"",
                                        "\"ParseDeclarationOrFunctionDefinition\"",
                                        "\"InstantiateClass\"",
                                        "\"InstantiateFunction\"",
                                        "\"EvaluateAs",
                                        "\"CodeGen Function\"",
                                        NULL};
    return bytes_find(first_events, "\"ExecuteCompiler\"") ||
           (bytes_find(first_events, "\"detail\"") && has_any(first_events, early));
}

// The others are for a trace that is cut short.
bool compiler_wrote_names(const struct strpool *strings)
{
    return strpool_find(strings, BYTES("ExecuteCompiler")) ||
           (strpool_find(strings, BYTES("Source")) && strpool_find(strings, BYTES("ParseClass")));
}

bool marks_build_folder(struct bytes file_name)
{
    return bytes_is(file_name, ".ninja_log") || bytes_is(file_name, "build.ninja") ||
           bytes_is(file_name, "CMakeCache.txt") || bytes_is(file_name, "config.status");
}

// ---- Headers

static bool is_slash(char c) { return c == '/' || c == '\\'; }

void header_add_path(struct buffer *out, struct bytes path)
{
    if (path.size && is_slash(path.data[0]))
        buffer_add_char(out, '/');
    size_t first = out->count, depth = 0; // the parts that ".." can take away
    for (size_t start = 0, end = 0; start < path.size; start = ++end) {
        while (end < path.size && !is_slash(path.data[end]))
            end++;
        struct bytes part = {path.data + start, end - start};
        if (bytes_is(part, "..") && depth) {
            while (out->count > first && out->items[--out->count] != '/')
                continue;
            depth--;
        } else if (part.size && !bytes_is(part, ".")) {
            buffer_repeat(out, "/", out->count > first);
            buffer_add(out, part);
            depth += !bytes_is(part, "..");
        }
    }
}

static bool has_folder(struct bytes path, const char *folder)
{
    return bytes_starts(path, folder + 1) || bytes_find(path, folder);
}

bool header_is_library(struct bytes path)
{
    static const char *const folders[] = {"/usr/include/", "/usr/local/include/", "/usr/lib/",       "/usr/lib64/",
                                          "/include/c++/", "/lib/clang/",         "/lib/gcc/",       "/sysroot/",
                                          "/SDKs/",        "/opt/homebrew/",      "/nix/store/",     "/Program Files",
                                          "/.conan",       "/vcpkg_installed/",   "/_deps/",         "/third_party/",
                                          "/third-party/", "/thirdparty/",        "/3rdparty/",      "/vendor/",
                                          "/external/",    "/subprojects/",       "/site-packages/", "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (has_folder(path, folders[i]))
            return true;
    return false;
}

static struct bytes last_parts(struct bytes path, int count)
{
    size_t start = path.size;
    while (start && (path.data[start - 1] != '/' || --count))
        start--;
    return bytes_after(path, start);
}

bool header_is_basic(struct bytes path)
{
    static const char *const names[] = {"algorithm", "array",  "functional",  "map",           "memory",
                                        "optional",  "set",    "string",      "string_view",   "tuple",
                                        "utility",   "vector", "type_traits", "unordered_map", "unordered_set"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_is(last_parts(path, 1), names[i]))
            return true;
    return false;
}

const char *header_short_name(struct heap *heap, struct bytes path)
{
    if (!header_is_library(path))
        return heap_text(heap, last_parts(path, 2));
    struct bytes name = path;
    for (const char *at; (at = bytes_find(name, "/include/"));)
        name = bytes_between(at + strlen("/include/"), path.data + path.size);
    if (name.size == path.size)
        name = last_parts(path, 2);
    // The standard library is in c++/VERSION, and some systems have a folder for each architecture.
    struct bytes rest = name, folder;
    while (
        bytes_split(&rest, '/', &folder) && rest.data &&
        (bytes_find(folder, "-linux-") || (bytes_is(folder, "c++") && bytes_split(&rest, '/', &folder) && rest.data)))
        name = rest;
    return heap_format(heap, "<%.*s>", BYTES_ARG(name));
}

// ---- Templates

// The size of an operator's name with angle brackets in it, such as "operator<<", if the text starts with one.
static size_t operator_size(struct bytes text)
{
    static const char *const names[] = {"operator<=>", "operator<<=", "operator>>=", "operator<<", "operator>>",
                                        "operator<=",  "operator>=",  "operator->",  "operator<",  "operator>"};
    for (size_t i = 0; text.data[0] == 'o' && i < COUNT_OF(names); i++) {
        if (!bytes_starts(text, names[i]))
            continue;
        size_t size = strlen(names[i]);
        // "operator<<int>" is operator< with an argument.
        bool opens =
            bytes_is(bytes_of(names[i]), "operator<<") && size < text.size && !strchr("<(, >", text.data[size]);
        return size - opens;
    }
    return 0;
}

void template_add_family(struct buffer *out, struct bytes name)
{
    size_t depth = 0, parentheses = 0; // within arguments, a comparison is in parentheses
    for (size_t at = 0, size; at < name.size; at += size) {
        char c = name.data[at];
        size_t whole = operator_size(bytes_after(name, at));
        size = whole ? whole : 1;
        if (depth && (c == '(' || (c == ')' && parentheses)))
            parentheses = c == '(' ? parentheses + 1 : parentheses - 1;
        else if (c == '<' && !parentheses)
            buffer_repeat(out, "<$>", !depth++);
        else if (c == '>' && depth && !parentheses)
            depth--;
        else if (!depth)
            buffer_add(out, (struct bytes){name.data + at, size});
    }
}

// ---- Advice

const char *build_advice(enum build_advice topic)
{
    static const char *const advice[] = {
        [BUILD_ADVICE_INCLUDE_IN_HEADER] =
            "Move that #include to the source files that use it, and leave a forward declaration or a pointer in the "
            "header. If they all use it, precompile it.",
        [BUILD_ADVICE_INCLUDE_IN_SOURCES] =
            "Drop the #include where it is not used, or use it in one file behind a "
            "small interface. Otherwise precompile it (target_precompile_headers in CMake).",
        [BUILD_ADVICE_OWN_HEADER] =
            "Split it so that each file includes only what it uses, and move function bodies and "
            "tables to a source file. Otherwise precompile it.",
        [BUILD_ADVICE_TEMPLATE] =
            "Instantiate it in one source file and declare it `extern template` elsewhere, or call it through a "
            "function that is not a template. Replace recursion with a fold or a loop.",
        [BUILD_ADVICE_FUNCTION] = "Split the function, turn generated statements into a table, or optimise it less "
                                  "(`[[clang::optnone]]`).",
        [BUILD_ADVICE_LONE_COMPILATION] = "Split the source file, or have it start earlier: list it first, and drop "
                                          "dependencies that it does not need.",
        [BUILD_ADVICE_LONE_STEP] = "If it links, try a parallel linker (-fuse-ld=lld or mold) and -gsplit-dwarf. If it "
                                   "generates code, let only the files that need its output depend on it.",
        [BUILD_ADVICE_ONE_JOB] = "Build with more jobs (-j). If it had them, look for a pool of depth 1, or for "
                                 "dependencies that chain the steps.",
    };
    return advice[topic];
}

bool is_object_file(struct bytes path) { return bytes_ends(path, ".o") || bytes_ends(path, ".obj"); }
