// Takes credentials, user names, private folders and host names out of text that is meant for other people.
// docs/sharing.md has the rules. scan.c has the pass over a text, and identities.c what a redactor knows.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/strpool.h"

// What stands for a credential and for a user's name. Neither means anything to a shell, a pattern or JSON.
#define REDACTED_SECRET "REDACTED"
#define REDACTED_USER "USER"

enum text_kind {
    TEXT_NAME,      // of a span or a function: a word in it is code, even if a user has that name
    TEXT_PROSE,     // a message, a title, or the name of a run, a worker or a thread
    TEXT_ARGUMENTS, // JSON, which stays JSON
};

enum removal_kind { REMOVED_CREDENTIAL, REMOVED_USER, REMOVED_FOLDER, REMOVED_HOST, REMOVAL_KINDS };

// The different things that were removed, by their hashes. Start as `{.seen.heap = heap}`.
struct removals {
    struct map seen;
    VEC(uint64_t) hashes;
    size_t counts[REMOVAL_KINDS];
    struct redactor *learner; // if set, it is told of the users and hosts that texts give away
};

void removals_add(struct removals *removals, enum removal_kind kind, struct bytes text);
void removals_merge(struct removals *removals, const struct removals *more);

// Names of one kind, in lower case.
struct known_names {
    struct strpool names;
    size_t longest;
};

// What is private. Credentials and home folders are recognised by their look; other folders, and the names of users and
// hosts, must be added or learnt. Several threads may use one that nobody adds to. It lives on its heap.
struct redactor {
    struct heap *heap;
    const struct redactor *parent; // may be null: one whose knowledge this one extends
    bool aliases_hosts;
    VEC(struct private_folder {
        struct bytes path; // absolute, without a slash at its end
        const char *stand_in;
    }) folders; // only of one without a parent
    struct known_names users, hosts;
    const struct triggers *triggers; // those of the rules and of all that it knows; null for the rules' alone
    struct triggers *own_triggers;   // the same, unless they are the parent's
};

struct redactor redactor_of(struct heap *heap, bool aliases_hosts);
// The parent must not change while the result is in use.
struct redactor redactor_extending(const struct redactor *parent, struct heap *heap);
// Frees most of its memory. From then on it is only good as the `from` of redactor_add_all.
void redactor_retire(struct redactor *redactor);

// Text that has the folder gets `stand_in` instead. A path that is not absolute is ignored.
void redactor_add_folder(struct redactor *redactor, struct bytes path, const char *stand_in);
// These ignore names that identify nobody, such as `root` and `localhost`.
void redactor_add_user(struct redactor *redactor, struct bytes name);
void redactor_add_host(struct redactor *redactor, struct bytes name);
// Adds the users and hosts that `from` knows beyond its parent. Returns whether any was new.
bool redactor_add_all(struct redactor *redactor, const struct redactor *from);
// Adds the users and hosts that the text gives away, as "/home/NAME/" does, so that they are recognised elsewhere.
void redactor_learn(struct redactor *redactor, enum text_kind kind, struct bytes text);
// Likewise for the path of an input, which may be named after its host.
void redactor_learn_file(struct redactor *redactor, struct bytes path);

// Returns the text itself if nothing in it is private. Otherwise it returns what is left, which holds until `out` is
// next used. `removals` may be null.
struct bytes redact(const struct redactor *redactor, enum text_kind kind, struct bytes text, struct buffer *out,
                    struct removals *removals);

// ---- The arguments of many events. Most differ from earlier ones only in their numbers, and are not searched again.

// What redaction makes of all the arguments that have one outline.
struct outline_outcome {
    enum { OUTCOME_SAME, OUTCOME_OUTLINE, OUTCOME_VARIES } kind;
    struct bytes outline; // of what is left, for OUTCOME_OUTLINE
};

// It belongs to one thread, and lives on its heap. Start with arguments_redactor_of.
struct arguments_redactor {
    const struct redactor *redactor;
    struct removals *removals;            // may be null
    struct strpool outlines;              // of the arguments that were met: their text without their numbers
    VEC(struct outline_outcome) outcomes; // by outline, less 1
    struct buffer outline, out;
};

struct arguments_redactor arguments_redactor_of(const struct redactor *redactor, struct removals *removals,
                                                struct heap *heap);
// As redact(). The result holds until the next call.
struct bytes redact_arguments(struct arguments_redactor *arguments, struct bytes json);
