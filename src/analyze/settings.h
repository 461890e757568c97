// What the user tells the analyses. A zeroed one changes nothing.
#pragma once

struct settings {
    double peak_tflops, peak_gbps; // of a device; 0 if not given
};
