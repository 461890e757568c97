// open and stat for paths of any length. The system's own calls refuse those of more than PATH_MAX bytes.
#pragma once

#include <sys/stat.h>

// Both give -1 and set errno on failure.
int path_open(const char *path, int flags);
// `flags` are those of fstatat.
int path_stat(const char *path, struct stat *status, int flags);
