/* Figures as people read them, on a terminal or on a page. */
#pragma once

#include "engine/base/text.h"

Label format_seconds(double seconds); /* 0.25 ms, 4.2 s, 3 min 20 s, 2 h 05 min */
Label format_score(double value);     /* to four significant digits or so */
