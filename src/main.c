#include "base/machine.h"
#include "base/text.h"
#include "cli/rank.h"
#include "compat/command.h"
#include "mpi/join.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static void prepare_process(void)
{
    // These then fail as writes do, so that we can end quietly or with the reason.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    machine_tune_allocator();
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// The first word was taken for a PATH. If there is none of that name, it may be a mistyped command.
static struct error *check_first_word(const struct call *call)
{
    const char *word = call->operands.count ? call->operands.items[0] : "-";
    struct nearest nearest = {.typed = bytes_of(word)};
    for (size_t i = 0; command_at(i); i++)
        nearest_offer(&nearest, command_at(i)->name);
    if (strcmp(word, "-") == 0 || access(word, F_OK) == 0 || strchr(word, '/') || !nearest_is_close(&nearest))
        return NULL;
    return error_usage("there is no command, file or folder '%s'; did you mean the command '%s'?", word, nearest.word);
}

static struct error *run(struct call *call, struct texts words)
{
    struct console *console = call->console;
    bool named;
    struct error *err = call_parse(call, words, &named), *mistyped = named ? NULL : check_first_word(call);
    if (err || mistyped) {
        error_destroy(mistyped ? err : NULL);
        return mistyped ? mistyped : err;
    }
    const struct command *command = call->command;
    if (call_value(call, &version_option))
        buffer_add_text(&console->out.text, "tracelode " TRACELODE_VERSION "\n");
    else if (!named && (!words.count || call_value(call, &help_option)))
        help_write_overview(&console->out.text, console->style);
    else if (call_value(call, &help_option))
        help_write_command(&console->out.text, console->style, command);
    else if (call->operands.count < command->least_operands)
        err = error_usage("%s needs %s; see `tracelode help %s`", command->name, command->operands, command->name);
    else
        err = command->run(call);
    if (named && is_folder(command->name) && (err || !call->operands.count))
        console_note(console, "'%s' was taken as the command. For the folder of that name, write ./%s", command->name,
                     command->name);
    return err;
}

static int run_program(int argc, char **argv, struct cluster *cluster)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    CLEANUP(console_deinit) struct console console;
    console_init(&console, cluster);
    struct texts words = {(const char *const *)argv + 1, argc > 1 ? (size_t)argc - 1 : 0};
    struct call call = {.heap = &heap,
                        .console = &console,
                        .command = compat_tool(&heap, argc ? argv[0] : "", &words),
                        .cluster = cluster};
    if (cluster && cluster->rank) {
        rank_serve(&call, words);
        return EXIT_DONE;
    }
    struct error *err = run(&call, words);
    if (heap_failed(&heap)) { // whatever else went wrong may have followed from that
        error_destroy(err);
        err = error_no_memory();
        console.out.text.count = 0;
    }
    struct error *unwritten = console_flush(&console);
    if (!err)
        err = unwritten;
    else
        error_destroy(unwritten);
    enum exit_status status = call.status;
    if (err && err->kind != ERROR_CLOSED) {
        console_error(&console, err->message);
        status = err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
    }
    error_destroy(err);
    return (int)status;
}

int main(int argc, char **argv)
{
    struct cluster *cluster = cluster_join(&argc, &argv);
    prepare_process();
    int status = run_program(argc, argv, cluster);
    if (cluster && !cluster->rank)
        cluster_dismiss(cluster);
    cluster_leave(cluster);
    return status;
}
