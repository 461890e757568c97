// What to advise of an XLA program whose devices lose time in collectives.
#pragma once

#define XLA_ADVICE_TRANSFERS \
    "Give each device more work for each exchange, choose a sharding that moves less, or turn on XLA's " \
    "latency-hiding scheduler."
