// Keeps job control from suspending us while we trace. A traced thread waits for its tracer at every stop, so it would
// be frozen for as long as we were suspended.
//
// SIGTSTP, SIGTTIN and SIGTTOU are blocked meanwhile, and take their usual effect afterwards, unless a SIGCONT has
// cancelled them. That needs every thread of the program to block them.
//
// SIGSTOP cannot be blocked. Against it a timer stands ready to send us SIGCONT, so that we can let go and stop again.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

// Blocks them in the calling thread, and in those that it starts. Gives the mask for suspend_allow.
sigset_t suspend_defer(void);
// If one has come meanwhile, this returns when we are continued.
void suspend_allow(const sigset_t *before);
// Whether one has come that will suspend us.
bool suspend_is_pending(void);

struct suspend_watch {
    int timer;
    sigset_t wakers;
};

// Blocks SIGCONT and `waker` in the calling thread, until suspend_allow. Returns 0 or an errno value.
int suspend_watch_init(struct suspend_watch *watch, int waker);
void suspend_watch_deinit(struct suspend_watch *watch);
// Sleeps for at most half a second, or until `waker` comes. True if we were stopped meanwhile, and the timer continued
// us.
bool suspend_watch_sleep(struct suspend_watch *watch, int64_t duration_ns);
// Stops us again after that, unless somebody has since continued us.
void suspend_again(void);
