/* Opens, uses and replaces a lane's predictor. */
#include "engine/serve/lane.h"

void lane_follow(Lane *lane, const ServedModel *model)
{
    if (lane->model == model)
        return;
    predictor_close(lane->predictor);
    lane->predictor = NULL;
    lane->model = model;
}

bool lane_answer(Lane *lane, Answering *answering, const Rows *rows, Error *error)
{
    const ServingResources *resources = lane->resources;
    const Environment *environment = &resources->environment;
    if (!lane->backend)
        lane->backend =
            environment->open_backend(environment, lane->device, resources->precision, lane->threads, error);
    TRY(lane->backend);
    if (!lane->predictor) {
        PredictorRequest request = lane->model->predicting;
        request.backend = lane->backend;
        lane->predictor = predictor_open(&request);
    }
    answering->predictor = lane->predictor;
    answering->data.memory_bytes = resources->table_bytes;
    answering->data.cache = ""; /* nothing spills, so no folder need be looked up */
    answering->data.threads = lane->threads;
    return answer_rows(answering, rows, error);
}

void lane_close(Lane *lane)
{
    lane_follow(lane, NULL);
    if (lane->backend)
        lane->backend->close(lane->backend);
    lane->backend = NULL;
}
