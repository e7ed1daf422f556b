/* Any text as a query and as a database's URL. */
#include "data/sources/sql/address.h"
#include "data/sources/sql/query.h"
#include "tests/fuzz/harness.h"

static void check_query(Region *region, const char *sql, SqlDialect dialect)
{
    const QueryShape shape = query_shape(sql, dialect);
    require(shape.order_end <= shape.length && shape.length <= (int64_t)strlen(sql));
    const char *sorted = query_sorted(region, sql, shape, (IntegerList){(int64_t[]){1}, 1});
    require(!query_shape(sorted, dialect).has_more);

    Text named = {0};
    query_append_name(&named, sql);
    text_append(&named, " ORDER BY 1");
    require(query_shape(named.bytes, dialect).order_end == (int64_t)named.length);
    text_free(&named);
}

/* Whatever a password holds, the URL is either refused or shown without it. */
static void check_password(Region *region, const char *password)
{
    const char *url = region_format(region, "postgresql://ann:%s@host/shop", password);
    require(!address_check(tree_new_text(region, url), &(Error){0}) ||
            text_equal(address_without_password(region, url), "postgresql://ann@host/shop"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Region region = {0};
    const char *text = harness_text(&region, bytes, length);
    query_is_source(text);
    check_query(&region, text, SQL_SQLITE);
    check_query(&region, text, SQL_POSTGRES);
    check_password(&region, text);
    require(strlen(address_without_password(&region, text)) <= strlen(text));
    region_free(&region);
    return 0;
}
