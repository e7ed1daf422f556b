/* Loads a library when a job first needs it, since linking it would slow the start of every command. */
#pragma once

#include "engine/base/error.h"

/* For a list macro of function names: the fields of a struct of pointers, and their names in that order. */
#define ON_DEMAND_POINTER(name) __typeof__(name) *(name);
#define ON_DEMAND_NAME(name) #name,

/* `make dist` and `make deb` bring the libraries that .make/on-demand lists. */
typedef struct {
    const char *file;
    const char *package;      /* to install where it is missing */
    const char *const *names; /* ends with NULL */
} OnDemand;

/* Fills the struct of pointers `functions`. The library stays loaded. `user` is the file that needs it. */
bool on_demand_load(const OnDemand *library, void *functions, const char *user, Error *error);
