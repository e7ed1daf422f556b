/* Publishes the model of a given run. */
#include "engine/jobs/publish.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "engine/predict/member.h"
#include "engine/record/output_folder.h"

/* Finds the output folder that holds the run, and the run's number: 0 for a copy named `latest`. */
static bool locate(Region *region, const char *run, const char **output, int64_t *number, Error *error)
{
    char *path = realpath(run, NULL);
    if (!path)
        return fail(error, STATUS_DATA, "cannot find the run %s: %s", run, strerror(errno));
    const char *name = strrchr(path, '/') + 1;
    *number = name[strspn(name, "0123456789")] ? 0 : strtoll(name, NULL, 10);
    const bool is_copy = text_equal(name, LATEST_LINK);
    *output = region_text(region, dirname(path));
    free(path);
    return *number > 0 || is_copy ||
           fail(error, STATUS_USAGE, "%s is not a run's folder, such as runs/NAME/0003 or runs/NAME/latest",
                run);
}

static bool verify_model(const char *path, Error *error)
{
    ModelFile *file = model_file_open(path, error);
    Region region = {0};
    MemberList members = {0};
    const bool sound =
        file && members_read(&region, file, &members, error) && members_read_weights(file, members, error);
    members_free(members);
    region_free(&region);
    model_file_close(file);
    return sound;
}

static bool publish_locked(const OutputFolder *output, const Environment *environment, int64_t run,
                           Error *error)
{
    const char *folder = output_run_path(output, run), *best = output_run_file(output, run, BEST_FILE);
    RunStatus status = output_run_status(output, run);
    if (!path_exists(best))
        return fail(error, STATUS_DATA, "%s has no %s to publish: its status is '%s'", folder, BEST_FILE,
                    run_status_names[status]);
    if (status != RUN_FINISHED)
        report_warning(environment->reporter,
                       "the status of %s is '%s', so its model has not passed 'expect'", folder,
                       run_status_names[status]);
    TRY(verify_model(best, error));
    TRY(environment->check_warnings(environment, error));
    environment->begin_publishing();
    return output_publish(output, best, environment->reporter, error);
}

bool publish_run(Region *region, const Environment *environment, const char *run, Publication *publication,
                 Error *error)
{
    const char *path;
    int64_t number;
    TRY(locate(region, run, &path, &number, error));
    OutputFolder output;
    bool published = output_open(&output, region, path, error);
    if (published && number == 0 && (number = output_run_copied_as_latest(&output)) == 0)
        published =
            fail(error, STATUS_USAGE, "%s is a copy of none of the runs beside it; name one by number", run);
    published = published && publish_locked(&output, environment, number, error);
    *publication = (Publication){output_run_path(&output, number), output.published};
    output_close(&output);
    return published;
}
