/* The job behind `trainer explain`. */
#include "engine/jobs/explain.h"

enum { EFFECT_ROWS = 256 };

bool explain_run(Setup *setup, const EvaluateRequest *data, const char *metric, int64_t rows, Region *region,
                 Explanation *explanation, Error *error)
{
    ExplanationRequest request = {.metric = metric,
                                  .rows = rows,
                                  .shuffles = rows,
                                  .effect_rows = EFFECT_ROWS,
                                  .reporter = setup->environment->reporter};
    TRY(evaluate_open(setup, data, &request.split, error));
    TRY(setup->environment->check_warnings(setup->environment, error));
    Explainer explainer;
    const bool explained = explainer_open(&explainer, setup_predictor_request(setup),
                                          predictor_views(setup->predictor), error) &&
                           explanation_make(region, &explainer, &request, explanation, error);
    explainer_close(&explainer);
    return explained && setup->dataset->verify(setup->dataset, error);
}
