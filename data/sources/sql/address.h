/* The value of data.database: the path of a SQLite file, or a PostgreSQL URL that may hold a password. */
#pragma once

#include "engine/base/tree.h"

bool address_is_postgres(const char *address);

/* No message repeats the value. */
bool address_check(const Tree *database, Error *error);

/* Any URL without the password before its @ and those among its parameters. Other text stays as it is. */
const char *address_without_password(Region *region, const char *address);

/* As it is saved and shown: a URL without its password, or an absolute path. NULL stays NULL. */
const Tree *address_to_save(Region *region, const Tree *database);
