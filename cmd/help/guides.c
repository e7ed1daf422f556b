/* Help on what the option tables cannot describe: the small languages inside a config. */
#include "cmd/help/topics.h"

const Guidance help_guides[] = {
    {"sources",
     "A source is a table of named columns. data.train, data.validation, data.test, eval --data and predict "
     "each take one.",
     (const GuidanceRow[]){
         {"sales.csv", "delimited text under any name, also compressed; - is stdin in eval and predict"},
         {"digits.h5:/train", "the datasets of an HDF5 group, or the members of a compound dataset"},
         {"x.npy", "a NumPy array, as one column"},
         {"photos/", "the column image, and label where there is a folder for each class"},
         {"{x: a.npy, y: b.txt}", "a column for each entry: an HDF5 dataset, an array or a file's lines"},
         {"[a.csv, b.csv]", "one file after another, matched by column name; also a glob such as logs/*.csv"},
         {0}}},
    {"expect",
     "A list of rules that a model must meet, or else it is not published and the exit code is 4. A rule is "
     "a metric, one of >= <= > < ==, and a bound. NaN meets no rule.",
     (const GuidanceRow[]){
         {"val_accuracy >= 0.95", "on the validation split; test_ in front means the test split"},
         {"test_rmse <= published",
          "no worse than the published model, or --baseline, scored on this run's data; with none "
          "published, the rule holds with a warning"},
         {"test_rmse <= 1.01 * published", "at most 1% worse than it"},
         {0}}},
    {"variables", "Environment variables are expanded inside values, once, after the YAML is parsed.",
     (const GuidanceRow[]){{"${NAME}", "an error if it is not set"},
                           {"${NAME:-default}", "the default if it is not set or empty"},
                           {"$$", "a dollar sign"},
                           {0}}},
    {"set",
     "--set KEY=VALUE replaces one value of the merged configs. KEY is a dotted path and VALUE is YAML.",
     (const GuidanceRow[]){{"training.epochs=50", "a key of a section"},
                           {"model.hidden.units=64", "a layer by its name, given or default (dense_2)"},
                           {"model.0.units=64", "an item by its index; -1 is the last"},
                           {"training.optimizer.learning_rate=3e-4", "the kind may be left out of the path"},
                           {"'data.columns.\"pm2.5\".fill=previous'", "quotes keep a dot in a name"},
                           {"expect=", "nothing, which restores the default"},
                           {0}}},
    {0},
};
