/* Turns an open model file into one that answers with a layer's output. */
#include "engine/jobs/predict_layer.h"

#include "engine/model/layer_output.h"

bool predict_choose_layer(ModelFile *file, const char *name, Reporter *reporter, Error *error)
{
    Model *whole = model_file_build(file, NULL, error);
    const bool fits = whole && layer_output_check(&whole->graph, name, error);
    model_free(whole);
    TRY(fits);
    if (file->members.count > 1)
        report_note(reporter,
                    "'%s' is that of the first of %" PRId64
                    " members; each has features of its own, so their mean would mean nothing",
                    name, file->members.count);
    file->members.count = 1;
    file->model_spec.output_layer = name;
    return true;
}
