// What makes a flame graph's SVG interactive. It is the same for every profile, and holds none of its text.
#pragma once

extern const char flame_style[], flame_script[];
