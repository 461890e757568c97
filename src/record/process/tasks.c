#include "record/process/tasks.h"

#include "base/sort.h"

#include <stdlib.h>

static void close_task(struct task *task)
{
    proc_file_close(&task->stat_file);
    pace_deinit(&task->pace);
}

void tasks_deinit(struct tasks *tasks)
{
    VEC_EACH (task, &tasks->list)
        close_task(task);
    if (tasks->heap)
        vec_free(tasks->heap, &tasks->list);
}

static bool id_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const int *)a < *(const int *)b;
}

static struct task open_task(int pid, int tid)
{
    int inner_tid = proc_status_number(pid, tid, "NSpid");
    return (struct task){tid, inner_tid ? inner_tid : tid};
}

void tasks_refresh(struct tasks *tasks)
{
    struct ids ids = {0};
    proc_list(tasks->heap, tasks->pid, &ids);
    vec_sort(tasks->heap, &ids, id_before, NULL);
    struct tasks fresh = {tasks->heap, tasks->pid};
    if (vec_reserve(tasks->heap, &fresh.list, ids.count + 1)) {
        VEC_EACH (tid, &ids) {
            struct task *known = tasks_find(tasks, *tid);
            fresh.list.items[fresh.list.count++] = known ? *known : open_task(tasks->pid, *tid);
            if (known)
                *known = (struct task){*tid}; // its files have moved
        }
        tasks_deinit(tasks);
        *tasks = fresh;
    }
    vec_free(tasks->heap, &ids);
}

static int compare_tid(const void *tid, const void *task)
{
    return compare_i64(*(const int *)tid, ((const struct task *)task)->tid);
}

struct task *tasks_find(const struct tasks *tasks, int tid)
{
    if (!tasks->list.count)
        return NULL;
    return bsearch(&tid, tasks->list.items, tasks->list.count, sizeof(struct task), compare_tid);
}

struct task *tasks_find_inner(const struct tasks *tasks, int inner_tid)
{
    struct task *same = tasks_find(tasks, inner_tid);
    if (same && same->inner_tid == inner_tid)
        return same;
    VEC_EACH (task, &tasks->list)
        if (task->inner_tid == inner_tid)
            return task;
    return NULL;
}

bool task_stat(const struct tasks *tasks, struct task *task, struct proc_stat *stat)
{
    char text[1024];
    return proc_file_read(&task->stat_file, tasks->pid, task->tid, "stat", text, sizeof text) &&
           proc_parse_stat(text, stat);
}
