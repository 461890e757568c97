// A small XML file as a flat list of its elements, read by Expat.
#pragma once

#include "base/vec.h"
#include "io/source.h"

// Texts live on the heap.
struct xml_element {
    const char *name;
    const char *attribute; // the value of the one that was asked for, or null
    const char *text;      // what it holds, if it holds no elements; otherwise ""
    size_t depth;          // 0 for the root
};

struct xml_elements {
    struct xml_element *items;
    size_t count, capacity;
};

// Lists the elements in the order of their start tags. The error gives the line, but does not name the file.
MUST_USE struct error *xml_read(struct heap *heap, struct file_ref file, const char *attribute,
                                struct xml_elements *elements);
