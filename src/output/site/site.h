// A static site of reports, in a copy of a repository: reports/<folder>/index.html for each, and an index of them all.
#pragma once

#include "output/site/repository.h"

struct site_entry {
    struct heap *heap;
    const char *name, *date;
    struct bytes page;
    const char *path; // set by site_add: where the page went
};

// For repository_change.apply, with a site_entry. An earlier report of the same name stays.
MUST_USE struct error *site_add(void *entry, struct working_copy *copy);
