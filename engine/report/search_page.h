/* The page on a search: how the best score grew, what each setting did, and the trials. */
#pragma once

#include "engine/base/text.h"
#include "engine/search/study.h"

void search_page_write(const char *name, const Study *study, double seconds, Text *page);
