#include "record/native/elfutils.h"

#include <dlfcn.h>

static struct error *missing(void)
{
    return error_new("native stacks need elfutils' libdw (on Debian, the package libdw1; on conda-forge, elfutils): %s",
                     dlerror());
}

struct error *elfutils_load(struct elfutils *library)
{
    void *handle = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL); // which brings libelf
    if (!handle)
        return missing();
    bool has_all = true;
#define FIND(name) has_all = has_all && (*(void **)&library->name = dlsym(handle, #name));
    ELFUTILS_FUNCTIONS(FIND)
    if (!has_all)
        return missing();
    library->elf_version(EV_CURRENT);
    return NULL;
}
