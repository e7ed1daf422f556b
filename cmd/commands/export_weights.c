/* Writes a model's weights as safetensors, and says what it wrote. */
#include "cmd/commands/export_weights.h"

#include <sys/stat.h>

#include "cmd/cli/destination.h"
#include "cmd/cli/output.h"
#include "engine/predict/member.h"

static bool check_flags(const Invocation *invocation, Error *error)
{
    for (const Flag *flag = invocation->command->flags; flag->name; flag++)
        if (!flag->required && flag_given(invocation, flag->name))
            return fail(error, STATUS_USAGE, "--%s is for ONNX, and a .safetensors file holds weights",
                        flag->name);
    return true;
}

static void record(Invocation *invocation, const char *path, int64_t tensors)
{
    Region *region = &invocation->region;
    struct stat status = {0};
    stat(path, &status);
    Tree *files = tree_set(region, invocation->result, "files", tree_new(region, TREE_LIST));
    Tree *file = tree_append(region, files, tree_new(region, TREE_MAP));
    tree_set(region, file, "path", tree_new_text(region, path));
    tree_set(region, file, "bytes", tree_new_integer(region, status.st_size));
    tree_set(region, invocation->result, "tensors", tree_new_integer(region, tensors));
    if (!invocation->json && !invocation->quiet)
        print_line(STYLE_PLAIN, "wrote %s (%s tensors, %s)", path, format_count(tensors).text,
                   format_bytes(status.st_size).text);
}

bool export_weights(Invocation *invocation, const ModelFile *file, Error *error)
{
    const char *path = flag_value(invocation, "out");
    TRY(check_flags(invocation, error));
    TRY(destination_check(invocation, DESTINATION_SAFETENSORS, path, error));
    MemberList members;
    StoredMembers stored = {0};
    int64_t tensors = 0;
    bool done = members_load(&invocation->region, file, &members, error);
    for (int64_t i = 0; done && i < members.count; i++) {
        APPEND(&invocation->region, stored, (StoredMember){members.items[i].model, members.items[i].weights});
        tensors += members.items[i].model->graph.parameters.count;
    }
    done = done && model_tensors_write(path, file, stored, invocation->environment.reporter, error);
    members_free(members);
    if (done)
        record(invocation, path, tensors);
    return done;
}
