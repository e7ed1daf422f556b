/* Predicted masks in the user's own values or colours. As an Answer, one is a PNG in base64 by default. */
#pragma once

#include "engine/predict/answers.h"

bool mask_answer_take(Answer *answer, const TargetOutcome *outcome, int64_t index, Error *error);

/* Makes each mask an array instead: of the user's numbers, or for colours of the classes' indices. */
bool answers_give_masks_as_numbers(Answers *answers, Error *error);

/* Appends the PNG of the mask that was taken last, stretched as its image of this size is. */
bool mask_answer_append_png(const Answer *answer, int64_t height, int64_t width, Text *out, Error *error);

bool schema_has_mask(const Schema *schema);

/* Whether the model has a mask, and `path`, which may be NULL, names a folder or has no ending. */
bool mask_folder_is_meant(const Schema *schema, const char *path);

/* Fails unless masks may go there: it is new or empty, or an earlier prediction made it. */
bool mask_folder_check(const char *folder, Error *error);

/* Writes a PNG for each mask, named after its image, and a CSV with those names and all other answers. */
AnswerWriter *answers_to_mask_folder(Answers *answers, const char *folder, bool verbatim, Reporter *reporter,
                                     Error *error);
