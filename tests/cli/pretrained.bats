#!/usr/bin/env bats
# Pretrained backbones, from the tiny synthetic checkpoints of tests/fixtures/pretrained.
load helpers
load pretrained_helpers

WIDE='{type: image, size: [24, 41]}'

@test "ResNets give timm's features, from fp16 and bf16 weights" {
    gives_features timm-resnet square 8
    gives_features timm-resnet wide "1, 2, 8" "output: sequence" "$WIDE"
    gives_features timm-resnext square 12
}

@test "ResNets give Transformers' features, from shards and under a head's prefix too" {
    gives_features resnet square 12
    gives_features resnet wide "3, 6, 12" "output: sequence" "$WIDE"
    gives_features resnet-basic wide "2, 3, 6" "output: sequence" "$WIDE"
}

@test "ViT and DINOv2 give Transformers' features, at other sizes too" {
    gives_features vit square 8
    gives_features vit wide "16, 8" "output: sequence" "$WIDE"
    gives_features dinov2 square 8
    gives_features dinov2 wide "16, 8" "output: sequence" "$WIDE"
}

@test "an array of token ids is passed as it is" {
    for checkpoint in bert distilbert; do
        gives_features $checkpoint ids "5, 8" "output: sequence" array
    done
}

@test "BERT, MiniLM and DistilBERT give Transformers' features through their own tokenizers" {
    for checkpoint in bert minilm distilbert; do
        gives_features $checkpoint texts 8
    done
}

@test "the backbone supplies its input's encoder, and what the config states overrides it" {
    write_job photo "random_flip, pretrained: fixtures/resnet"
    succeeds check model.yaml --json
    json_holds '.inputs.photo.shape == [32, 32, 3]'
    write_job photo "pretrained: fixtures/resnet" "photo: {type: image, size: [24, 41]}"
    succeeds check model.yaml --json
    json_holds '.inputs.photo.shape == [24, 41, 3]'
    write_job text "pretrained: fixtures/minilm" "text: {type: text, max_length: 4}"
    succeeds preview model.yaml
    stdout_has $'\n3,6,8,4,' # [CLS] the cat [SEP]
    succeeds check model.yaml --set data.columns.text.max_length=100
    stderr_has "was made for at most 12 tokens"

    write_probe resnet square 12 "" "{type: image, divide: 255}"
    succeeds fit model.yaml --json
    json_holds '.metrics.val_rmse > 0.1'
    sed -i 's/^model:/&\n  - normalization: {mean: [0.4, 0.5, 0.6], variance: [0.04, 0.09, 0.0625]}/; s/, x: .*}}/}/' model.yaml
    succeeds fit model.yaml --json
    json_holds '.metrics.val_rmse < 2e-5' # it is not normalised twice
}

@test "a run's saved config is the same run, from anywhere" {
    write_job photo "pretrained: fixtures/resnet" "photo: {type: image, size: 24}"
    succeeds fit model.yaml --output first
    [[ $(grep -c -e conv2d -e divide first/latest/config.yaml) == 0 ]]
    succeeds fit first/latest/config.yaml --output second
    cmp first/model.h5 second/model.h5
}

@test "learning_rate_factor and trainable reach the backbone's weights" {
    write_job text "pretrained: {model: fixtures/minilm, learning_rate_factor: 0}"
    sed 's/"hidden_dropout_prob": 0.1/"hidden_dropout_prob": 0/' fixtures/minilm/config.json >config.json
    cp fixtures/minilm/{*.safetensors,tokenizer*} .
    succeeds fit model.yaml --json --set model.0.model=.
    loss=$(figure val_loss)
    succeeds fit model.yaml --json --set model.0.trainable=false
    figure_is val_loss "$loss"
    succeeds fit model.yaml --json --set model.0.model=. --set model.0.learning_rate_factor=1
    json_holds "(.metrics.val_loss - $loss | fabs) > 1e-3"
}

# cache_checkpoint CHECKPOINT: puts it into a hub's cache in hub/, as tests/CHECKPOINT.
COMMIT=0123456789abcdef0123456789abcdef01234567
cache_checkpoint() {
    export HF_HUB_CACHE=$PWD/hub
    mkdir -p "hub/models--tests--$1"/{refs,snapshots}
    cp -r "$CHECKPOINTS/$1" "hub/models--tests--$1/snapshots/$COMMIT"
    printf %s "$COMMIT" >"hub/models--tests--$1/refs/main"
}

@test "a model records its commit, and needs the hub no more: not even to resume" {
    for job in text:minilm photo:resnet; do
        cache_checkpoint "${job#*:}"
        write_job "${job%:*}" "pretrained: tests/${job#*:}"
        succeeds fit model.yaml --output whole
        succeeds fit model.yaml --output parts --set training.max_steps=4
        grep -q "revision: .*$COMMIT" whole/latest/config.yaml
        rm -r hub
        succeeds fit model.yaml --output parts --resume
        cmp whole/model.h5 parts/model.h5
        grep -aq "\"revision\": \"$COMMIT\"" whole/model.h5
        succeeds eval whole
        succeeds predict whole table.csv
        succeeds export whole -o model.onnx
        succeeds quantize whole -o int8.h5 --tolerance "absolute: 1"
        succeeds predict int8.h5 table.csv
        succeeds fit model.yaml --output more --set training.init=whole/model.h5 --set model.0.trainable=false
        grep -aq "\"revision\": \"$COMMIT\"" more/model.h5
        exits 6 fit model.yaml --output parts --restart
    done
}

@test "the saved config of folds has the commit too" {
    cache_checkpoint minilm
    write_job text "pretrained: tests/minilm"
    succeeds fit model.yaml --output first --set training.folds=2 --set data.validation=
    grep -q "revision: .*$COMMIT" first/latest/config.yaml
    rm hub/*/refs/main
    succeeds fit first/latest/config.yaml --output second
}

@test "the best config of a search has the commit that its trial took" {
    cache_checkpoint minilm
    write_job text "pretrained: tests/minilm"
    echo 'tune: {trials: 1, space: {training.batch_size: [3, 4]}}' >>model.yaml
    succeeds tune model.yaml --output out
    grep -q "revision: .*$COMMIT" out/tune/best.yaml
    COMMIT=${COMMIT//?/f} cache_checkpoint minilm
    succeeds tune model.yaml --output out
    grep -q "revision: .*$COMMIT" out/tune/best.yaml
}

@test "a name on the hub is not taken for a folder that only the working directory has" {
    cache_checkpoint minilm
    write_job text "pretrained: tests/minilm"
    mkdir -p elsewhere/tests
    cp -r "$CHECKPOINTS/distilbert" elsewhere/tests/minilm
    (cd elsewhere && succeeds fit ../model.yaml --output ../out)
    grep -q "revision: .*$COMMIT" out/latest/config.yaml
}

@test "a run does not resume from a folder whose weights have changed, and old runs are removed whole" {
    cp -r "$CHECKPOINTS/resnet-basic" own
    write_job photo "pretrained: own"
    succeeds fit model.yaml --output out --set training.max_steps=2
    printf x | dd of=own/model.safetensors bs=1 seek=$(($(wc -c <own/model.safetensors) - 4)) conv=notrunc status=none
    exits 2 fit model.yaml --output out --resume
    stderr_has "digest has changed"
    succeeds fit model.yaml --output out --set keep_runs=1
    [[ $(find out -name 'pretrained.*' | wc -l) == 1 ]]
}

@test "two layers may share one backbone" {
    write_job "{a: text, b: again}" "pretrained: {name: left, from: a, model: fixtures/minilm},
        pretrained: {name: right, from: b, model: fixtures/minilm, shares: left}, multiply: [left, right]" \
        "again: {type: text, from: text}"
    succeeds fit model.yaml
    succeeds check model.yaml
    stdout_has "shares left"
    exits 2 check model.yaml --set model.right.model=fixtures/bert
    stderr_has "cannot share 'left', which is another checkpoint"
}

# refuses CODE CHECKPOINT FILTER MESSAGE: the checkpoint, once jq has changed its config.
refuses() {
    rm -rf changed && cp -r "$CHECKPOINTS/$2" changed
    jq "$3" "$CHECKPOINTS/$2/config.json" >changed/config.json
    write_job "$([[ -e changed/texts.csv ]] && echo text || echo photo)" "pretrained: changed"
    exits "$1" check model.yaml
    stderr_has "$4"
}

@test "other architectures and variants are refused by name" {
    refuses 2 minilm '.model_type = "roberta"' "model.yaml:2:9: pretrained 'pretrained_1' cannot use"
    stderr_has "architecture 'roberta' is not supported"
    refuses 2 minilm '.position_embedding_type = "relative_key"' "'position_embedding_type: relative_key'"
    refuses 2 minilm '.hidden_act = "gelu_new"' gelu_new
    refuses 2 minilm '.is_decoder = true' "'is_decoder: true'"
    refuses 2 minilm '.auto_map = {}' "Python code of its own"
    refuses 2 dinov2 '.use_swiglu_ffn = true' use_swiglu_ffn
    refuses 2 timm-resnet '.architecture = "resnet18d"' "architecture 'resnet18d' is not supported"
    refuses 2 timm-resnet '.model_args.avg_down = true' "'avg_down' in model_args"
}

@test "weights that are pickled, or that do not fit their config, are refused" {
    refuses 3 minilm '.num_hidden_layers = 3' "lack 'encoder.layer.2.attention.self.query.weight'"
    refuses 3 minilm '.intermediate_size = 10' "is [12, 8], but its config.json calls for [10, 8]"
    refuses 0 minilm '.num_hidden_layers = 1' "no use for the weight 'encoder.layer.1."
    mv changed/{model.safetensors,pytorch_model.bin}
    exits 3 check model.yaml
    stderr_has "Pickled weights, such as pytorch_model.bin"
    refuses 0 resnet . ""
    rm changed/model-00002*
    exits 3 check model.yaml
    stderr_has model-00002-of-00002.safetensors
}

@test "an input that the backbone was not made for is refused" {
    write_job text "pretrained: fixtures/minilm" "text: {type: text, tokenize: word}"
    exits 2 check model.yaml
    stderr_has "knows only the tokens of its own tokenizer"
    write_job text "pretrained: fixtures/minilm" "text: category"
    exits 2 check model.yaml
    stderr_has "reads the type text or array, but column 'text' is of type category"
    write_job "[text, number]" "pretrained: fixtures/minilm"
    exits 2 check model.yaml
    stderr_has "name the one in data.input"
    write_job photo "pretrained: fixtures/vit" "photo: {type: image, channels: 1}"
    exits 2 check model.yaml
    stderr_has "needs [height, width, 3], but gets [32, 32, 1]"
    write_job photo "pretrained: {name: a, model: fixtures/vit}, pretrained: {name: b, from: photo, model: fixtures/dinov2},
        add: [a, b]"
    exits 2 check model.yaml
    stderr_has "'a' encodes it otherwise"
    cp -r fixtures/minilm/ own
    echo '{"tokenizer_class": "BertJapaneseTokenizer"}' >own/tokenizer_config.json
    write_job text "pretrained: own"
    exits 2 check model.yaml
    stderr_has "its tokenizer is a BertJapaneseTokenizer"
}

@test "a ResNet trains on clips of one frame as it does on their photos" {
    write_job photo "pretrained: fixtures/resnet"
    succeeds fit model.yaml --json --set training.shuffle=false
    loss=$(figure loss) val_loss=$(figure val_loss)
    write_job clip "time_distributed: [pretrained: fixtures/resnet], global_average_pool"
    mkdir square{0,1,2}
    for number in 0 1 2; do
        cp "fixtures/images/square$number.png" "square$number/"
    done
    sed -i -E 's/(square.)\.png,clip./\1.png,\1/' table.csv
    succeeds fit model.yaml --json --set training.shuffle=false
    json_holds "(.metrics.loss / $loss - 1 | fabs) < 1e-3 and (.metrics.val_loss / $val_loss - 1 | fabs) < 1e-3"
}
