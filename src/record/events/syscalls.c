// Looks names up in a built-in list of Linux's system calls.
#include "record/events/syscalls.h"

#include "base/heap.h"
#include "base/text.h"

// Runs of consecutive numbers.
static const struct {
    int first;
    const char *names;
} runs[] = {
#ifdef __x86_64__
    {0, "read write open close stat fstat lstat poll lseek mmap mprotect munmap brk rt_sigaction rt_sigprocmask "
        "rt_sigreturn ioctl pread64 pwrite64 readv writev access pipe select sched_yield mremap msync mincore madvise "
        "shmget shmat shmctl dup dup2 pause nanosleep getitimer alarm setitimer getpid sendfile socket connect accept "
        "sendto recvfrom sendmsg recvmsg shutdown bind listen getsockname getpeername socketpair setsockopt "
        "getsockopt clone fork vfork execve exit wait4 kill uname semget semop semctl shmdt msgget msgsnd msgrcv "
        "msgctl fcntl flock fsync fdatasync truncate ftruncate getdents getcwd chdir fchdir rename mkdir rmdir creat "
        "link unlink symlink readlink chmod fchmod chown fchown lchown umask gettimeofday getrlimit getrusage sysinfo "
        "times ptrace getuid syslog getgid setuid setgid geteuid getegid setpgid getppid getpgrp setsid setreuid "
        "setregid getgroups setgroups setresuid getresuid setresgid getresgid getpgid setfsuid setfsgid getsid capget "
        "capset rt_sigpending rt_sigtimedwait rt_sigqueueinfo rt_sigsuspend sigaltstack utime mknod uselib "
        "personality ustat statfs fstatfs sysfs getpriority setpriority sched_setparam sched_getparam "
        "sched_setscheduler sched_getscheduler sched_get_priority_max sched_get_priority_min sched_rr_get_interval "
        "mlock munlock mlockall munlockall vhangup modify_ldt pivot_root _sysctl prctl arch_prctl adjtimex setrlimit "
        "chroot sync acct settimeofday mount umount2 swapon swapoff reboot sethostname setdomainname iopl ioperm "
        "create_module init_module delete_module get_kernel_syms query_module quotactl nfsservctl getpmsg putpmsg "
        "afs_syscall tuxcall security gettid readahead setxattr lsetxattr fsetxattr getxattr lgetxattr fgetxattr "
        "listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr tkill time futex sched_setaffinity "
        "sched_getaffinity set_thread_area io_setup io_destroy io_getevents io_submit io_cancel get_thread_area "
        "lookup_dcookie epoll_create epoll_ctl_old epoll_wait_old remap_file_pages getdents64 set_tid_address "
        "restart_syscall semtimedop fadvise64 timer_create timer_settime timer_gettime timer_getoverrun timer_delete "
        "clock_settime clock_gettime clock_getres clock_nanosleep exit_group epoll_wait epoll_ctl tgkill utimes "
        "vserver mbind set_mempolicy get_mempolicy mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify "
        "mq_getsetattr kexec_load waitid add_key request_key keyctl ioprio_set ioprio_get inotify_init "
        "inotify_add_watch inotify_rm_watch migrate_pages openat mkdirat mknodat fchownat futimesat newfstatat "
        "unlinkat renameat linkat symlinkat readlinkat fchmodat faccessat pselect6 ppoll unshare set_robust_list "
        "get_robust_list splice tee sync_file_range vmsplice move_pages utimensat epoll_pwait signalfd timerfd_create "
        "eventfd fallocate timerfd_settime timerfd_gettime accept4 signalfd4 eventfd2 epoll_create1 dup3 pipe2 "
        "inotify_init1 preadv pwritev rt_tgsigqueueinfo perf_event_open recvmmsg fanotify_init fanotify_mark "
        "prlimit64 name_to_handle_at open_by_handle_at clock_adjtime syncfs sendmmsg setns getcpu process_vm_readv "
        "process_vm_writev kcmp finit_module sched_setattr sched_getattr renameat2 seccomp getrandom memfd_create "
        "kexec_file_load bpf execveat userfaultfd membarrier mlock2 copy_file_range preadv2 pwritev2 pkey_mprotect "
        "pkey_alloc pkey_free statx io_pgetevents rseq "},
#endif
    {424, "pidfd_send_signal io_uring_setup io_uring_enter io_uring_register open_tree move_mount fsopen fsconfig "
          "fsmount fspick pidfd_open clone3 close_range openat2 pidfd_getfd faccessat2 process_madvise epoll_pwait2 "
          "mount_setattr quotactl_fd landlock_create_ruleset landlock_add_rule landlock_restrict_self memfd_secret "
          "process_mrelease futex_waitv set_mempolicy_home_node "},
};

static void name_all(struct syscalls *syscalls)
{
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        struct bytes rest = bytes_trim(bytes_of(runs[i].names));
        for (int number = runs[i].first; bytes_split(&rest, ' ', &syscalls->names[number]);)
            number++;
    }
}

static int64_t number_of(const struct syscalls *syscalls, struct bytes name)
{
    int64_t number;
    if (text_to_integer(name, &number))
        return number < SYSCALL_LIMIT ? number : -1;
    for (number = 0; number < SYSCALL_LIMIT; number++)
        if (name.size && name.size == syscalls->names[number].size &&
            strncasecmp(name.data, syscalls->names[number].data, name.size) == 0)
            return number;
    return -1;
}

static struct error *unknown_call(const struct syscalls *syscalls, struct bytes name)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < SYSCALL_LIMIT; i++)
        if (syscalls->names[i].size)
            nearest_consider(&nearest, heap_text(&heap, syscalls->names[i]));
    if (name.size && nearest_is_close(&nearest))
        return error_usage("there is no system call '%.*s'; did you mean '%s'?", BYTES_ARG(name), nearest.word);
    return error_usage("there is no system call '%.*s'; give its name as strace shows it, or its number",
                       BYTES_ARG(name));
}

struct error *syscalls_choose(struct syscalls *syscalls, const char *list)
{
    *syscalls = (struct syscalls){0};
    name_all(syscalls);
    for (struct bytes rest = bytes_of(list), name; bytes_split(&rest, ',', &name);) {
        name = bytes_trim(name);
        bool is_all = bytes_is_caseless(name, "all");
        int64_t number = number_of(syscalls, name);
        if (number < 0 && bytes_starts(name, "new")) // as tracepoints call stat and its kin
            number = number_of(syscalls, bytes_after(name, 3));
        if (number < 0 && !is_all)
            return unknown_call(syscalls, name);
        for (int64_t i = 0; i < SYSCALL_LIMIT; i++) {
            if ((is_all || i == number) && !syscalls->is_chosen[i]) {
                syscalls->is_chosen[i] = true;
                syscalls->chosen_count++;
            }
        }
    }
    return NULL;
}
