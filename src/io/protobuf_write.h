#include "io/protobuf.h"
