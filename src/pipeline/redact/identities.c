// The rules for folders, users and hosts, and what a redactor knows of them.
#include "pipeline/redact/scan.h"

#include "base/arith.h"

#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { LONGEST_NAME = 253 };

// ---- What is known

// Accounts and folders of these names are on many machines, and the words are in all code.
static const char common_users[] =
    " admin administrator agent android anonymous api app apps bin build builder cache ci circleci code conda core "
    "cuda "
    "daemon data debian default demo deploy dev developer docker ec2-user false git github gitlab-runner go guest "
    "hadoop home java jax jenkins jovyan jupyter lib linuxbrew local main me model models mysql nginx no nobody node "
    "none null nvidia postgres project projects public python pytorch rails ray redacted redis root ruby run runner "
    "runs sagemaker-user server service shared shell site spark src system temp tensorflow test tester testing tests "
    "tmp torch trace traces train travis true ubuntu unknown user username users vagrant vscode web work worker "
    "workspace www www-data yes ";
static const char common_hosts[] =
    " 0.0.0.0 127.0.0.1 client cpu cuda default device false gpu host local localhost main master node none null "
    "perfetto_trace profile rank server test trace true unknown worker ";

struct redactor redactor_of(struct heap *heap, bool aliases_hosts)
{
    return (struct redactor){heap, NULL, aliases_hosts, .users.names.heap = heap, .hosts.names.heap = heap};
}

struct redactor redactor_extending(const struct redactor *parent, struct heap *heap)
{
    struct redactor redactor = redactor_of(heap, parent->aliases_hosts);
    redactor.parent = parent;
    redactor.triggers = parent->triggers;
    redactor.users.longest = parent->users.longest;
    redactor.hosts.longest = parent->hosts.longest;
    return redactor;
}

static struct bytes in_lower_case(struct bytes name, char lower[LONGEST_NAME])
{
    size_t size = min_size(name.size, LONGEST_NAME);
    for (size_t i = 0; i < size; i++)
        lower[i] = to_lower(name.data[i]);
    return (struct bytes){lower, size};
}

static bool is_one_word(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!is_word_char(name.data[i]))
            return false;
    return name.size >= 2 && name.size <= LONGEST_NAME && is_alphanumeric(name.data[0]);
}

// `name` is in lower case.
static bool is_known(const struct redactor *redactor, struct bytes name, bool is_host)
{
    for (; redactor; redactor = redactor->parent)
        if (strpool_find(is_host ? &redactor->hosts.names : &redactor->users.names, name))
            return true;
    return false;
}

// Returns whether it is new.
static bool add_name(struct redactor *redactor, struct known_names *known, struct bytes name)
{
    char lower[LONGEST_NAME];
    name = in_lower_case(name, lower);
    if (is_known(redactor, name, known == &redactor->hosts))
        return false;
    strpool_intern(&known->names, name);
    known->longest = max_size(known->longest, name.size);
    redactor_add_trigger(redactor, name);
    return true;
}

void redactor_add_user(struct redactor *redactor, struct bytes name)
{
    if (is_one_word(name) && !is_digit(name.data[0]) && !is_listed(common_users, name))
        add_name(redactor, &redactor->users, name);
}

static bool is_ip_address(struct bytes name)
{
    size_t dots = 0;
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] != '.' && !is_digit(name.data[i]))
            return false;
        dots += name.data[i] == '.';
    }
    return dots == 3;
}

// A machine has one alias, with its domain or without.
static struct bytes without_domain(struct bytes host)
{
    struct bytes first = host, rest = host;
    if (!is_ip_address(host))
        bytes_split(&rest, '.', &first);
    return first;
}

static bool is_private_host(struct bytes name)
{
    struct bytes stem = {name.data, name.size - bytes_trailing_digits(name)};
    bool is_number = true;
    for (size_t i = 0; i < name.size; i++)
        is_number &= !is_letter(name.data[i]);
    return (!is_number || is_ip_address(name)) && !is_listed(common_hosts, name) &&
           !is_listed(" rank rank_ rank- ", stem);
}

void redactor_add_host(struct redactor *redactor, struct bytes name)
{
    if (!redactor->aliases_hosts || !is_one_word(name) || !is_private_host(name))
        return;
    add_name(redactor, &redactor->hosts, name);
    if (without_domain(name).size < name.size)
        redactor_add_host(redactor, without_domain(name));
}

bool redactor_add_all(struct redactor *redactor, const struct redactor *from)
{
    bool has_new = false;
    VEC_EACH (name, &from->users.names.strings)
        has_new |= add_name(redactor, &redactor->users, *name);
    VEC_EACH (name, &from->hosts.names.strings)
        has_new |= add_name(redactor, &redactor->hosts, *name);
    return has_new;
}

// XLA's profiler writes plugins/profile/<time>/<host>.xplane.pb, and <host>.trace.json.gz beside it.
void redactor_learn_file(struct redactor *redactor, struct bytes path)
{
    redactor_learn(redactor, TEXT_PROSE, path);
    struct bytes name = path;
    for (struct bytes rest = path; bytes_split(&rest, '/', &name);) {
    }
    const char *suffix = bytes_find(name, ".xplane.pb");
    if (!suffix && bytes_find(path, "plugins/profile/") && !bytes_find(name, ".pt.trace.json"))
        suffix = bytes_find(name, ".trace.json");
    if (suffix)
        redactor_add_host(redactor, bytes_between(name.data, suffix));
}

void redactor_add_folder(struct redactor *redactor, struct bytes path, const char *stand_in)
{
    while (bytes_drop_suffix(&path, "/")) {
    }
    if (!bytes_starts(path, "/"))
        return;
    VEC_EACH (known, &redactor->folders)
        if (bytes_equal(known->path, path))
            return;
    redactor_add_trigger(redactor, path);
    vec_push(redactor->heap, &redactor->folders,
             (struct private_folder){bytes_of(heap_text(redactor->heap, path)), stand_in});
}

// ---- Users and hosts

void redact_user(struct text_scan *scan, struct bytes name)
{
    if (scan->learner)
        redactor_add_user(scan->learner, name);
    if (name.size && !is_listed(common_users, name))
        scan_replace(scan, name, REMOVED_USER, REDACTED_USER);
}

static void replace_host(struct text_scan *scan, struct bytes name)
{
    char lower[LONGEST_NAME], alias[sizeof "host-12345678"];
    struct bytes machine = in_lower_case(without_domain(name), lower);
    snprintf(alias, sizeof alias, "host-%08x", (unsigned)XXH3_64bits(machine.data, machine.size));
    scan_replace(scan, name, REMOVED_HOST, alias);
}

void redact_host(struct text_scan *scan, struct bytes name)
{
    if (!scan->redactor->aliases_hosts || !is_private_host(name))
        return;
    if (scan->learner)
        redactor_add_host(scan->learner, name);
    replace_host(scan, name);
}

// How much of the word is a name that ends in a top-level domain; 0 if none of it. Those that are also the endings of
// source files are left out.
static size_t domain_size(struct bytes word)
{
    static const char endings[] =
        " ai at au be br ca ch cloud cluster cn co com corp de dev dk edu es eu fi fr gov il in "
        "int internal io it jp kr lan local localdomain mil net nl no nz org ru se sg tw uk us ";
    size_t size = 0;
    for (struct bytes rest = word, label; bytes_split(&rest, '.', &label);)
        if (label.data > word.data && is_listed(endings, label))
            size = (size_t)(end_of(label) - word.data);
    return size;
}

// The longest known name at `at` that ends with a word or a part of one; empty if there is none. A user's may be
// followed by a number.
static struct bytes known_name_at(const struct text_scan *scan, const char *at, bool of_host)
{
    const struct known_names *own = of_host ? &scan->redactor->hosts : &scan->redactor->users;
    char lower[LONGEST_NAME];
    struct bytes name = in_lower_case((struct bytes){at, min_size(own->longest, (size_t)(scan->end - at))}, lower);
    for (; name.size; name.size--) {
        char next = scan_char(scan, at, (ptrdiff_t)name.size);
        if (is_alphanumeric(next) && (of_host || !is_digit(next) || is_digit(name.data[name.size - 1])))
            continue;
        if (is_known(scan->redactor, name, of_host))
            return (struct bytes){at, name.size};
    }
    return (struct bytes){at, 0};
}

// Whether the name stands where code has its own words: beside "::", before a parenthesis, or as a key of JSON.
static bool is_code(const struct text_scan *scan, struct bytes name)
{
    struct bytes rest = scan_rest(scan, end_of(name));
    return bytes_ends(scan_before(scan, name.data), "::") || bytes_starts(rest, "::") || bytes_starts(rest, "(") ||
           bytes_starts(rest, "\":");
}

static bool stands_for_user(const struct text_scan *scan, struct bytes name)
{
    enum { SHORTEST_DISTINCTIVE = 4 };
    char before = scan_char(scan, name.data, -1), after = scan_char(scan, end_of(name), 0);
    if (after == '@' || before == '~' || (scan->in_path && is_separator(before) && !is_word_char(after)))
        return true;
    if (name.size < SHORTEST_DISTINCTIVE && scan->kind != TEXT_PROSE)
        return scan->in_path && is_separator(scan_char(scan, end_of(scan_word_at(scan, name.data)), 0));
    return scan->in_path || (scan->kind != TEXT_NAME && name.size > 2 && !is_code(scan, name));
}

// A host whose name is a plain word may share it with a function.
static bool stands_for_host(const struct text_scan *scan, struct bytes name)
{
    bool is_plain = true;
    for (size_t i = 0; i < name.size; i++)
        is_plain &= is_letter(name.data[i]);
    char after = scan_char(scan, end_of(name), 0);
    return !is_plain || (!is_code(scan, name) && (scan->kind != TEXT_NAME || scan->in_path || after == ':' ||
                                                  scan_char(scan, name.data, -1) == '@'));
}

// Programs keep their temporary files in folders that have the user's name after one of these.
static const char *const cache_prefixes[] = {"torchinductor_", "pytest-of-", "hsperfdata_", "_bazel_", "triton_cache_"};

void add_identity_triggers(struct triggers *triggers)
{
    // The last five are the rarest parts of the caches' prefixes.
    static const char *const marks[] = {"/ho", "\\ho", "/us", "\\us", "/u/", "/ro",
                                        "://", "ndu",  "of-", "rfd",  "baz", "n_c"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        triggers_add(triggers, bytes_of(marks[i]), TRIGGER_ANYWHERE);
}

static size_t cache_prefix_size(const struct text_scan *scan, const char *at)
{
    char before = scan_char(scan, at, -1);
    for (size_t i = 0; i < COUNT_OF(cache_prefixes); i++)
        if (*at == cache_prefixes[i][0] && bytes_starts(scan_rest(scan, at), cache_prefixes[i]) &&
            (is_separator(before) ||
             (!is_word_char(before) && is_separator(scan_char(scan, end_of(scan_word_at(scan, at)), 0)))))
            return strlen(cache_prefixes[i]);
    return 0;
}

void redact_known_name(struct text_scan *scan, const char *at)
{
    size_t prefix_size = cache_prefix_size(scan, at);
    if (prefix_size) {
        redact_user(scan, scan_word_at(scan, at + prefix_size));
        return;
    }
    struct bytes host = known_name_at(scan, at, true), user = known_name_at(scan, at, false);
    if (host.size && stands_for_host(scan, host)) {
        if (scan_char(scan, end_of(host), 0) == '.')
            host.size = max_size(host.size, domain_size(scan_word_at(scan, at)));
        replace_host(scan, host);
    } else if (user.size && stands_for_user(scan, user)) {
        scan_replace(scan, user, REMOVED_USER, REDACTED_USER);
    }
}

void redact_address(struct text_scan *scan, struct bytes word)
{
    char after = scan_char(scan, end_of(word), 0);
    if (after == '/' && !is_word_char(scan_char(scan, word.data, -2)) && is_letter(word.data[0])) {
        redact_user(scan, word); // ~name/
    } else if (after == '@' && !scan->in_path) {
        struct bytes host = scan_word_at(scan, end_of(word) + 1);
        bool is_mail = host.size && domain_size(host) + bytes_ends(host, ".") == host.size;
        if (is_mail && !is_listed(common_users, word))
            scan_replace(scan, word, REMOVED_USER, REDACTED_USER);
    }
}

// ---- URLs

// Up to the '@' that ends "name:password"; empty if there is none. A password may have any character that is not
// escaped, so only a port or the lack of a colon tells that a slash ends the authority.
static struct bytes user_information(const struct text_scan *scan, const char *start)
{
    enum { LONGEST = 4096 };
    const char *found = start;
    bool has_password = false;
    for (const char *at = start; at < scan->end && at - start < LONGEST; at++) {
        if ((unsigned char)*at <= ' ' && *at != SPACE_IN_URL)
            break;
        if (*at == '"' || (*at == '[' && at == start) || (strchr("/?#", *at) && (found > start || !has_password)))
            break;
        if (*at == ':' && !has_password) {
            struct bytes port = scan_word_at(scan, at + 1);
            has_password = bytes_trailing_digits(port) < port.size || !port.size;
        }
        found = *at == '@' ? at : found;
    }
    return bytes_between(start, found);
}

void redact_authority(struct text_scan *scan, const char *at)
{
    enum { LONGEST_LOGIN = 19 };
    const char *scheme = at - strlen("://");
    while (is_letter(scan_char(scan, scheme, -1)))
        scheme--;
    if (is_separator(scan_char(scan, at, 0)) ||
        is_listed(" webpack node extension chrome internal ", bytes_between(scheme, at - strlen("://"))))
        return;
    struct bytes login = user_information(scan, at);
    if (login.size > LONGEST_LOGIN || (login.size && memchr(login.data, ':', login.size)))
        scan_replace(scan, login, REMOVED_CREDENTIAL, REDACTED_SECRET);
    else
        redact_user(scan, login);
    struct bytes host = scan_word_at(scan, login.size ? end_of(login) + 1 : at);
    if (scan->redactor->aliases_hosts && is_private_host(host)) {
        if (scan->learner && !domain_size(host)) // the first word of "api.example.org" is no machine's name
            redactor_add_host(scan->learner, host);
        replace_host(scan, host);
    }
    scan->in_path = true;
}

// ---- Folders

// Whether an absolute path may start at the slash: after a space or a sign, after "..", or after an option such as -I.
static bool starts_path(const struct text_scan *scan, const char *slash)
{
    const char *word = slash;
    while (is_word_char(scan_char(scan, word, -1)))
        word--;
    struct bytes before = bytes_between(word, slash);
    if (!before.size)
        return !strchr(")]}~", scan_char(scan, slash, -1)) || slash == scan->start;
    if (bytes_is(before, ".."))
        return true;
    bool is_option = before.size > 1 && *word == '-' && !is_separator(scan_char(scan, word, -1));
    for (size_t i = 1; i < before.size; i++)
        is_option &= is_letter(before.data[i]) || before.data[i] == '-';
    return is_option;
}

// The longest that the text starts with, or null.
static const struct private_folder *private_folder_at(const struct text_scan *scan, const char *at)
{
    const struct redactor *redactor = scan->redactor;
    while (redactor->parent)
        redactor = redactor->parent;
    const struct private_folder *found = NULL;
    VEC_EACH (folder, &redactor->folders)
        if ((!found || folder->path.size > found->path.size) && (size_t)(scan->end - at) >= folder->path.size &&
            memcmp(at, folder->path.data, folder->path.size) == 0 &&
            !is_word_char(scan_char(scan, at, (ptrdiff_t)folder->path.size)))
            found = folder;
    return found;
}

// The folder's or file's name after the separator at `at`; empty if that is no separator.
static struct bytes next_component(const struct text_scan *scan, const char *at)
{
    const char *start = at;
    while (is_separator(scan_char(scan, start, 0)) && start - at < 2)
        start++;
    return start > at ? scan_word_at(scan, start) : (struct bytes){at, 0};
}

// On Windows a user's name may have spaces.
static struct bytes with_more_words(const struct text_scan *scan, struct bytes name)
{
    enum { MOST_WORDS = 4 };
    const char *end = end_of(name);
    for (int i = 1; i < MOST_WORDS && scan_char(scan, end, 0) == ' ' && is_alphanumeric(scan_char(scan, end, 1)); i++)
        end = end_of(scan_word_at(scan, end + 1));
    return is_separator(scan_char(scan, end, 0)) ? bytes_between(name.data, end) : name;
}

static bool follows_http_method(const struct text_scan *scan, const char *path)
{
    if (scan_char(scan, path, -1) != ' ')
        return false;
    const char *method = path - 1;
    while (is_upper(scan_char(scan, method, -1)))
        method--;
    return is_listed(" get head post put patch delete options ", bytes_between(method, path - 1));
}

// Large sites spread their users over folders that are numbers, or the first letter of their names.
static bool groups_users(struct bytes folder, struct bytes below)
{
    bool is_initial = folder.size == 1 && *folder.data == *below.data && !memchr(below.data, '.', below.size);
    return is_initial || bytes_trailing_digits(folder) == folder.size || bytes_is(folder, "users");
}

// The user's name in a path such as /home/NAME, /Users/NAME, /nfs/home2/NAME or /global/homes/n/NAME; or else empty.
// Programs and web sites have folders called `home` and `users` too.
static struct bytes owner_of_path(const struct text_scan *scan, const char *path, bool has_drive)
{
    enum { DEEPEST_HOME = 8, DEEPEST_USERS = 3 };
    static const char of_programs[] =
        " api app assets components controllers dist-packages gems lib node_modules pages "
        "public routes site-packages src static templates v1 v2 v3 views www ";
    struct bytes part = next_component(scan, path), none = {path, 0};
    for (int depth = 0; part.size && depth <= DEEPEST_HOME; depth++, part = next_component(scan, end_of(part))) {
        struct bytes stem = {part.data, part.size - bytes_trailing_digits(part)};
        bool is_home = bytes_is(stem, "home") || bytes_is(stem, "homes") || bytes_is(part, "Users") ||
                       (has_drive && bytes_is_caseless(part, "users"));
        bool may_be_home = (bytes_is(part, "users") && depth <= DEEPEST_USERS) || (bytes_is(part, "u") && !depth);
        if (!is_home && !may_be_home)
            continue;
        for (struct bytes above = next_component(scan, path); above.data < part.data;
             above = next_component(scan, end_of(above)))
            if (is_listed(of_programs, above) && !bytes_ends(scan_before(scan, above.data), "/var/"))
                return none;
        struct bytes name = next_component(scan, end_of(part)), below;
        while (is_home && (below = next_component(scan, end_of(name))).size && groups_users(name, below))
            name = below;
        if (name.size && scan_char(scan, end_of(name), 0) == '@') // an account of a directory service
            name = bytes_between(name.data, end_of(scan_word_at(scan, end_of(name) + 1)));
        name = has_drive ? with_more_words(scan, name) : name;
        bool is_last = !is_separator(scan_char(scan, end_of(name), 0));
        while (is_last && bytes_drop_suffix(&name, ".")) {
        }
        bool is_page = is_last && (bytes_ends(name, ".html") || bytes_ends(name, ".php") || bytes_ends(name, ".js"));
        if (name.size && is_alphanumeric(name.data[0]) && !is_page && (is_home || (!is_last && !is_digit(*name.data))))
            return follows_http_method(scan, path) ? none : name;
    }
    return none;
}

void redact_path(struct text_scan *scan, const char *at)
{
    bool has_drive =
        scan_char(scan, at, -1) == ':' && is_letter(scan_char(scan, at, -2)) && !is_word_char(scan_char(scan, at, -3));
    bool follows_dot = strchr("~.", scan_char(scan, at, -1)) && !is_alphanumeric(scan_char(scan, at, -2));
    bool is_share = *at == '\\' && !has_drive; // of Windows; more often it is no path at all
    bool is_start = starts_path(scan, at) || (scan->in_path && bytes_ends(scan_before(scan, at), "/@fs"));
    scan->in_path |= follows_dot || (is_start && !is_share);
    if (!is_start)
        return;
    const struct private_folder *folder = private_folder_at(scan, at);
    struct bytes owner = owner_of_path(scan, at, has_drive);
    if (scan->learner)
        redactor_add_user(scan->learner, owner);
    if (folder && (!owner.size || at + folder->path.size >= end_of(owner))) {
        scan_replace(scan, (struct bytes){at, folder->path.size}, REMOVED_FOLDER, folder->stand_in);
    } else if (owner.size) {
        scan_replace(scan, bytes_between(has_drive ? at - 2 : at, end_of(owner)), REMOVED_FOLDER, "~");
        scan->in_path = true;
    } else if (bytes_starts(scan_rest(scan, at), "/root/")) {
        scan_replace(scan, (struct bytes){at, strlen("/root")}, REMOVED_FOLDER, "~");
    }
}
