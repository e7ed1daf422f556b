/* Classes that are probably not what the user meant. */
#pragma once

#include "data/encoders/encoder.h"

/* Whether a target's classes are so many scattered numbers that they are probably amounts. */
bool classes_look_like_amounts(TextList classes);

/* Of two spellings of one name, of numbers taken for text, and of amounts or lists taken for classes. */
void warn_of_doubtful_classes(const Feature *feature, TextList classes);

/* Whether it is a number and perhaps a short unit, as "12.5 mm" is and the range "18-25" is not. */
bool text_is_quantity(const char *text);

void warn_of_twins(const Feature *feature, TextList classes); /* that differ only in case, accents or zeros */
