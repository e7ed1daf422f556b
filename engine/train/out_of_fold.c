/* Calibrates members, and gives them their threshold and their widening. */
#include "engine/train/out_of_fold.h"

#include "engine/train/calibrate.h"
#include "engine/train/widening.h"

/* One threshold serves all members, since their probabilities are averaged before it applies. */
static bool tune_thresholds(Predictor *predictor, MemberList members, Error *error)
{
    Model *model = members.items[0].model;
    if (!objectives_tune_thresholds(model->objectives))
        return true;
    Scorer *scorer =
        scorer_new(model->objectives, predictor_views(predictor).items[0], SPLIT_VALIDATION, false);
    const bool scored = predictor_score(predictor, SPLIT_VALIDATION, scorer, NULL, NULL, error);
    if (scored)
        scorer_tune_thresholds(scorer, model->objectives);
    scorer_free(scorer);
    for (int64_t i = 1; i < members.count; i++)
        member_copy_tuning(members.items[i].model, model);
    return scored;
}

bool out_of_fold_tune(Predictor *predictor, MemberList members, const Training *training, Error *error)
{
    if (training->calibrate)
        TRY(calibrate_members(predictor, members, error));
    TRY(tune_thresholds(predictor, members, error));
    return widen_members(predictor, members, error);
}
