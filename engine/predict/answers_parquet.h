/* Writes answers as Parquet, with the rows and columns that the CSV has. */
#pragma once

#include "engine/predict/answers.h"
#include "engine/store/atomic_file.h"

/* Writes into `file`, which is to become `path`. */
AnswerWriter *answers_to_parquet(const Answers *answers, AtomicFile *file, const char *path, Error *error);
