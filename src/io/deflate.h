#include "io/codecs.h"
