/* Finds the passwords in a URL where libpq does, and refuses a URL in which it might find only part of one.
 */
#include "data/sources/sql/address.h"

#include "data/sources/source.h"

bool address_is_postgres(const char *address)
{
    Slice text = slice_of(address);
    return slice_take_prefix(&text, "postgresql://") || slice_take_prefix(&text, "postgres://");
}

/* As in postgresql://user:pass@word@host or postgresql://user:pass/word@host. */
static bool has_stray_at_sign(const char *authority)
{
    const char *last = strrchr(authority, '@');
    return last && authority + strcspn(authority, "@/?") != last;
}

bool address_check(const Tree *database, Error *error)
{
    const char *address = tree_text(database);
    const char *scheme_end = address ? strstr(address, "://") : NULL;
    if (!address || !*address ||
        (scheme_end ? !address_is_postgres(address) : strcasestr(address, "password=") != NULL))
        return fail_at(
            error, database->place,
            "'database' takes the path of a SQLite file, or a URL such as postgresql://user@host/name");
    return !scheme_end || !has_stray_at_sign(scheme_end + strlen("://")) ||
           fail_at(error, database->place,
                   "the URL in 'database' has an @ that does not end the user's name and password; write @, "
                   "/ and ? "
                   "within them or in a parameter as %%40, %%2F and %%3F");
}

/* A key with an escape in it might spell "password" too. */
static bool is_secret(const char *parameter)
{
    const size_t length = strcspn(parameter, "=&");
    Slice key = {parameter, (int64_t)length};
    return slice_take_suffix(&key, "password") || slice_take_suffix(&key, "secret") ||
           memchr(parameter, '%', length);
}

const char *address_without_password(Region *region, const char *address)
{
    const char *scheme_end = strstr(address, "://");
    if (!scheme_end)
        return address;
    const char *user = scheme_end + strlen("://"), *at_sign = strrchr(user, '@');
    const char *host = at_sign ? at_sign : user, *parameter = host + strcspn(host, "?");
    Text url = {0};
    text_append_bytes(&url, address, (size_t)(user - address) + (at_sign ? strcspn(user, ":@?") : 0));
    text_append_bytes(&url, host, (size_t)(parameter - host));
    for (const char *mark = "?"; *parameter++; parameter += strcspn(parameter, "&")) {
        if (is_secret(parameter))
            continue;
        text_format(&url, "%s%.*s", mark, (int)strcspn(parameter, "&"), parameter);
        mark = "&";
    }
    const char *shown = region_text(region, text_string(&url));
    text_free(&url);
    return shown;
}

const Tree *address_to_save(Region *region, const Tree *database)
{
    if (!database)
        return NULL;
    return address_is_postgres(database->text)
               ? tree_new_text(region, address_without_password(region, database->text))
               : source_absolute(region, database);
}
