/* The entry points that most commands need: checking the `data` section, and opening it in one call. */
#include "data/batches/view.h"
#include "data/preprocess/supplied.h"

bool data_check(const Tree *settings, Error *error)
{
    Region region = {0};
    DataSettings read;
    bool valid = data_settings_read(&region, settings ? settings : tree_new(&region, TREE_MAP), &read, error);
    region_free(&region);
    return valid;
}

Tree *data_absolute(Region *region, const Tree *settings)
{
    DataSettings read;
    data_settings_read(region, settings, &read, &(Error){0});
    return settings_forget_column_defaults(&read, data_settings_write(region, &read));
}

Dataset *dataset_open(const DataRequest *request, Error *error)
{
    Preprocessor *preprocessor = request->fitted ? preprocessor_read(request->fitted, error) : NULL;
    if (request->fitted && !preprocessor)
        return NULL;
    const Preprocessor *stored = preprocessor;
    DataRequest for_table = *request;
    for_table.preprocessors = (PreprocessorList){&stored, stored ? 1 : 0};
    Table *table = table_open(&for_table, error);
    if (table && !stored)
        preprocessor = preprocessor_fit(table, NULL, NULL, error);
    Dataset *dataset = table && preprocessor ? dataset_view_alone(table, preprocessor, NULL, error) : NULL;
    if (!dataset) {
        table_close(table);
        preprocessor_close(preprocessor);
        return NULL;
    }
    ((View *)dataset)->owned_table = table;
    ((View *)dataset)->owned_preprocessor = preprocessor;
    return dataset;
}
