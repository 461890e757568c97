#include "record/ruby/layout.h"

#include "base/bytes.h"

const char ruby_known_versions[] = "2.6 to 4.0";

static const struct ruby_layout layouts[] = {
    // clang-format off
    //     main  vm  ec back frame lines entry  op  ractors wide
    {"2.6", 192, 24, 32, 56,   56,  120,   8,  164, false, false, TID_IN_PTHREAD,       72, NAME_IN_TABLE,   0, 12},
    {"2.7", 192, 24, 32, 56,   56,  120,   8,  168, false, false, TID_IN_PTHREAD,       72, NAME_IN_TABLE,   0, 12},
    {"3.0",  40, 32, 40, 56,   56,  120,   8,  168, true,  false, TID_IN_PTHREAD,       80, NAME_IN_TABLE,   0, 12},
    {"3.1",  40, 32, 40, 48,   64,  120,  12,  169, true,  false, TID_IN_THREAD,        88, NAME_IN_TABLE,   0, 12},
    {"3.2",  40, 32, 48, 48,   64,  112,  12,  169, true,  true,  TID_IN_NATIVE_THREAD, 16, NAME_IN_SHAPE,   0, 12},
    {"3.3",  40, 32, 48, 48,   56,  112,  12,  169, true,  true,  TID_IN_NATIVE_THREAD, 24, NAME_IN_FIELD, 128, 12},
    {"3.4",  40, 32, 48, 48,   56,  112,  12,  170, true,  true,  TID_IN_NATIVE_THREAD, 24, NAME_IN_FIELD, 128, 13},
    {"4.0",  40, 32, 48, 48,   56,  112,  12,  171, true,  true,  TID_IN_NATIVE_THREAD, 24, NAME_IN_FIELD, 136, 13},
    // clang-format on
};

const struct ruby_layout *ruby_layout_for(const char *version)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        size_t size = strlen(layouts[i].version);
        if (strncmp(version, layouts[i].version, size) == 0 && (version[size] == '\0' || version[size] == '.'))
            return &layouts[i];
    }
    return NULL;
}
