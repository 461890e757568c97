// Names and folders come from the environment, the password database, the discovery and a worker's strings.
#include "pipeline/redact/sources.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

// Under both its spellings, if it is reached through a link.
static void add_folder(struct redactor *redactor, const char *path, const char *stand_in)
{
    char *real = path ? realpath(path, NULL) : NULL;
    const char *const spellings[] = {path, real};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (spellings[i]) {
            redactor_learn(redactor, TEXT_PROSE, bytes_of(spellings[i]));
            redactor_add_folder(redactor, bytes_of(spellings[i]), stand_in);
        }
    }
    free(real);
}

void redactor_add_this_machine(struct redactor *redactor)
{
    static const char *const variables[] = {"USER", "LOGNAME", "SUDO_USER"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]);
        redactor_add_user(redactor, bytes_of(name ? name : ""));
    }
    const struct passwd *user = getpwuid(getuid());
    if (user)
        redactor_add_user(redactor, bytes_of(user->pw_name));
    add_folder(redactor, getenv("HOME"), "~");
    add_folder(redactor, ".", ".");
    char host[256] = "";
    if (gethostname(host, sizeof host - 1) == 0)
        redactor_add_host(redactor, bytes_of(host));
}

void redactor_add_inputs(struct redactor *redactor, const struct discovery *discovery)
{
    enum { MOST_FOLDERS = 64 }; // each costs time in every text that has a path
    size_t count = 0, root = SIZE_MAX;
    VEC_EACH (folder, &discovery->search.folders) {
        if (folder->root != root && count++ < MOST_FOLDERS)
            add_folder(redactor, folder->path, ".");
        root = folder->root;
    }
    VEC_EACH (input, &discovery->inputs) {
        redactor_learn_file(redactor, bytes_of(input->files->file.path));
        redactor_add_host(redactor, bytes_of(input->host ? input->host : ""));
    }
}

void redactor_add_worker(struct redactor *redactor, const struct worker *worker)
{
    redactor_add_host(redactor, worker_text(worker, worker->host));
    redactor_add_host(redactor, worker_text(worker, worker->stated_host));
    redactor_add_user(redactor, worker_text(worker, worker->stated_user));
    VEC_EACH (text, &worker->strings.strings)
        redactor_learn(redactor, TEXT_NAME, *text);
}
