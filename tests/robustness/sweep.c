// Runs a command again and again in this process, with its Nth call of some kind failing, and judges each run:
//
//     sweep MOST_RUNS SEED WORD...
//
// It prints a line for each way of failing with the number of runs, and each run that broke a promise. MOST_RUNS is for
// each way, and 0 means every N. The command may write out/file or out/folder. SWEEP_ONLY="WAY N" makes one run, and
// SWEEP_TRACE=1 shows where the call failed.
#include "faults.h"

#include "base/bytes.h"
#include "base/compiler.h"
#include "base/outfile.h"
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define OUTPUT_FOLDER "out"
#define OUTPUT OUTPUT_FOLDER "/file"

enum { MOST_SECONDS = 120 };

static const struct way {
    const char *name;
    struct fault_plan plan;
    const char *cause; // what the user must be told; null if the result must not change
} ways[] = {
    {"allocation", {CALL_ALLOCATE, ENOMEM}, "memory"},
    {"allocations", {CALL_ALLOCATE, ENOMEM, true}, "memory"},
    {"open", {CALL_OPEN, EMFILE}, "Too many open files"},
    {"read", {CALL_READ, EIO}, "Input/output error"},
    {"reads", {CALL_READ, EIO, true}, "Input/output error"},
    {"write", {CALL_WRITE, ENOSPC}, "No space left"},
    {"short-read", {CALL_READ, EINTR}, NULL},
    {"short-write", {CALL_WRITE, EINTR}, NULL},
};

struct outcome {
    int status, free_fd;
    char *out, *err; // each ends in NUL
    size_t out_size, err_size;
    uint64_t files_before, files; // hashes of all that is in the output folder
    long calls;
};

static int report_fd;
static char current[64];

static void report_death(void) { dprintf(report_fd, "FAULT %s: a crash or a leak\n", current); }

static void report_hang(int number)
{
    (void)number;
    static const char text[] = "FAULT: a run does not end\n";
    _exit(write(report_fd, text, sizeof text - 1) < 0 ? 2 : 1);
}

static char *contents_of(int fd, size_t *size)
{
    *size = fd < 0 ? 0 : (size_t)lseek(fd, 0, SEEK_END);
    char *text = calloc(1, *size + 1);
    if (!text || (*size && pread(fd, text, *size, 0) != (ssize_t)*size))
        abort();
    return text;
}

static void empty(int fd)
{
    if (ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0)
        abort();
}

static uint64_t files_hash;

static int hash_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)place;
    size_t size;
    int fd = kind == FTW_F ? open(path, O_RDONLY) : -1;
    char *contents = contents_of(fd, &size);
    files_hash += XXH3_64bits_withSeed(contents, size, XXH3_64bits(path, strlen(path)));
    free(contents);
    if (fd >= 0)
        close(fd);
    return 0;
}

static uint64_t hash_files(void)
{
    files_hash = 0;
    nftw(OUTPUT_FOLDER, hash_entry, 8, FTW_PHYS);
    return files_hash;
}

static void run(int argc, char **argv, struct fault_plan plan, struct outcome *outcome)
{
    empty(STDOUT_FILENO);
    empty(STDERR_FILENO);
    remove_tree(OUTPUT_FOLDER);
    mkdir(OUTPUT_FOLDER, 0700);
    int fd = open(OUTPUT, O_WRONLY | O_CREAT, 0600);
    dprintf(fd, "an earlier result");
    close(fd);
    outcome->files_before = hash_files();
    alarm(MOST_SECONDS);
    faults_start(plan);
    outcome->status = program_main(argc, argv);
    outcome->calls = faults_stop();
    outcome->out = contents_of(STDOUT_FILENO, &outcome->out_size);
    outcome->err = contents_of(STDERR_FILENO, &outcome->err_size);
    if (plan.lasts && plan.kind == CALL_ALLOCATE) { // without any memory, a folder cannot even be listed to remove it
        char partial[64];
        snprintf(partial, sizeof partial, OUTPUT_FOLDER "/folder.partial-%ld", (long)getpid());
        remove_tree(partial);
    }
    outcome->files = hash_files();
    outcome->free_fd = open(".", O_RDONLY);
    close(outcome->free_fd);
}

static void outcome_deinit(struct outcome *outcome)
{
    free(outcome->out);
    free(outcome->err);
}

// The promise that was broken, or null.
static const char *judge(const struct way *way, const struct outcome *clean, const struct outcome *run)
{
    bool same_files = run->files == clean->files;
    bool same_out = bytes_equal((struct bytes){clean->out, clean->out_size}, (struct bytes){run->out, run->out_size});
    if (run->free_fd != clean->free_fd)
        return "it left a file open";
    if (run->status == clean->status && same_files && same_out && strcmp(run->err, clean->err) == 0)
        return NULL;
    if (!way->cause || !strcasestr(run->err, way->cause))
        return run->status ? "it failed without giving the cause" : "its result changed without a word of the cause";
    if (!run->status && !(same_files && same_out) && (way->plan.kind == CALL_ALLOCATE || way->plan.kind == CALL_OPEN))
        return "a shortage changed its result, and it did not fail";
    if (run->status > 1)
        return "it blamed the user";
    return run->status && !same_files && run->files != run->files_before ? "it failed, and left part of its output"
                                                                         : NULL;
}

// Returns how many runs broke a promise.
static long sweep(const struct way *way, long most_runs, long seed, int argc, char **argv)
{
    const char *only = getenv("SWEEP_ONLY");
    struct outcome clean = {0};
    run(argc, argv, way->plan, &clean);
    if (clean.status) {
        dprintf(report_fd, "FAULT: it fails with nothing wrong: %s\n", clean.err);
        outcome_deinit(&clean);
        return 1;
    }
    long stride = most_runs ? clean.calls / most_runs + 1 : 1, run_count = 0, broken_count = 0;
    struct fault_plan plan = way->plan;
    for (plan.first = 1 + seed % stride; plan.first <= clean.calls; plan.first += stride) {
        snprintf(current, sizeof current, "%s %ld", way->name, plan.first);
        if (only && strcmp(only, current) != 0)
            continue;
        struct outcome outcome = {0};
        run(argc, argv, plan, &outcome);
        const char *broken = judge(way, &clean, &outcome);
        if (broken)
            dprintf(report_fd, "FAULT %s: %s\n%.400s\n", current, broken, outcome.err);
        run_count++;
        broken_count += broken != NULL;
        outcome_deinit(&outcome);
    }
    outcome_deinit(&clean);
    dprintf(report_fd, "%s %ld\n", way->name, run_count);
    return broken_count;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    long most_runs = strtol(argv[1], NULL, 10), seed = strtol(argv[2], NULL, 10), broken_count = 0;
    report_fd = dup(STDOUT_FILENO);
    __sanitizer_set_report_fd((void *)(intptr_t)report_fd); // NOLINT(performance-no-int-to-ptr)
    __sanitizer_set_death_callback(report_death);
    signal(SIGALRM, report_hang);
    dup2(open("stdout", O_RDWR | O_CREAT, 0600), STDOUT_FILENO);
    dup2(open("stderr", O_RDWR | O_CREAT, 0600), STDERR_FILENO);
    argv[2] = "tracelode";
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        broken_count += sweep(&ways[i], most_runs, seed, argc - 2, argv + 2);
    return broken_count > 0;
}
