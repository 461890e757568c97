#include "io/protobuf.h"

double pb_double(const struct pb_field *field)
{
    double real;
    memcpy(&real, &field->value, sizeof real);
    return real;
}

const char *pb_fault_text(enum pb_fault fault)
{
    switch (fault) {
    case PB_CUT:
        return "a field runs past the end of its message";
    case PB_BAD_VARINT:
        return "a number is longer than ten bytes";
    case PB_BAD_TAG:
        return "not a protobuf field";
    case PB_OK:
        break;
    }
    return "no fault";
}
