/* Loads one of NVIDIA's libraries only when it is needed, as each takes a tenth of a second or more. */
#pragma once

#include "engine/base/error.h"

/* For a list macro of function names: the fields of a struct of pointers, and their names in that order. */
#define LIBRARY_POINTER(name) __typeof__(name) *(name);
#define LIBRARY_NAME(name) #name,

/* Fills that struct, `functions`, from lib`stem`.so.`major`, which stays loaded. `names` ends with NULL. */
bool library_load(const char *stem, int major, const char *const *names, void *functions, Error *error);

/* Loads a part of the library that holds `function`: lib`stem`.so.`major` in the same folder. */
bool library_load_part(const void *function, const char *stem, int major, Error *error);
