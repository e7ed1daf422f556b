/* Writes answers as Parquet, with the rows and columns that the CSV has. */
#pragma once

#include "engine/predict/answers.h"

/* Writes to a copy of the descriptor of the file that is to become `path`. */
AnswerWriter *answers_to_parquet(const Answers *answers, int descriptor, const char *path, Error *error);
