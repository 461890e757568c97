// Removes unfinished outputs when SIGINT, SIGTERM, SIGHUP or SIGQUIT ends the program, which then dies of that signal.
//
// A signal that is ignored, or that a command handles itself, is left alone. Any thread may call. Once a signal has
// come, none of these functions returns.
#pragma once

#include <stdbool.h>

struct temporary {
    const char *path;     // a file or a folder; borrowed. Whoever fills a folder must not make it again if it is gone
    bool stops_children;  // the programs that we started work in it, so they and theirs are ended first
    const char *farewell; // may be null: a line for standard error
    struct temporary *next;
};

// A signal takes effect before or after what is done between these two, never in the middle. Call interrupt_watch and
// interrupt_forget only between them.
void interrupt_hold(void);
void interrupt_release(void);

// It must not move until it is forgotten.
void interrupt_watch(struct temporary *temporary);
// Harmless if it is not watched.
void interrupt_forget(struct temporary *temporary);

// Removes as much of a file or a folder as it can. It follows no symbolic link.
void remove_tree(const char *path);
