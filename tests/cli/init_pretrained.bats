# init --pretrained, with tiny synthetic checkpoints that stand in the hub's cache under the usual names.
load helpers
load pretrained_helpers

COMMIT=1111111111111111111111111111111111111111

setup() {
    common_setup
    export HF_HUB_CACHE=$PWD/cache
}

# cache_as NAME CHECKPOINT
cache_as() {
    local folder=cache/models--${1/\//--}
    mkdir -p "$folder/refs" "$folder/snapshots"
    printf %s $COMMIT >"$folder/refs/main"
    cp -r "$CHECKPOINTS/$2" "$folder/snapshots/$COMMIT"
}

write_photos() {
    local shape i
    for shape in square wide; do
        mkdir -p photos/$shape
        for i in 0 1 2 3 4 5; do
            cp "$CHECKPOINTS/images/$shape$((i % 3)).png" photos/$shape/$i.png
        done
    done
}

write_reviews() {
    awk 'BEGIN {
        print "review,mood,price,photo"
        for (i = 0; i < 60; i++)
            printf "it was a %s day for the %d of us who went there,%s,%d,photos/wide/%d.png\n",
                i % 2 ? "good" : "bad", i, i % 2 ? "glad" : "sad", i * 37 % 11, i % 5
    }' >all.csv
    cut -d, -f1,2 all.csv >reviews.csv
}

starts() {
    succeeds init "$@"
    printf '%s\n' "$output" >model.yaml
}

fits() {
    succeeds fit --set training.epochs=1 --threads 1
}

@test "photos go to predictions in three commands, which then need no cache" {
    write_photos
    cache_as facebook/dinov2-small dinov2
    starts --pretrained photos
    stdout_has "pretrained: {name: backbone, model: facebook/dinov2-small, trainable: false}"
    stdout_has "image: {type: image}"
    fits
    grep -q "<bdi>[0-5].png</bdi>" runs/model/0001/report.html # a mistake, which kept features cannot show
    rm -r cache
    succeeds predict runs/model photos/wide/1.png
    [[ ${#lines[@]} == 2 && ${lines[0]} == *label.square,label.wide ]]
    succeeds predict runs/model photos/wide/1.png --layer backbone
    stdout_has backbone.0,backbone.1
}

@test "a text backbone is trained on, unless it is to be quick" {
    write_reviews
    cache_as sentence-transformers/all-MiniLM-L6-v2 minilm
    starts reviews.csv --pretrained --target mood
    stdout_has "model: sentence-transformers/all-MiniLM-L6-v2, learning_rate_factor: 0.01}"
    fits
    succeeds predict runs/model reviews.csv
    starts reviews.csv --target mood --quick --pretrained
    stdout_has "trainable: false"
}

@test "a named backbone reads the columns of its kind, and the usual one the others" {
    write_photos
    write_reviews
    cache_as facebook/dinov2-small dinov2
    cp -r "$CHECKPOINTS/distilbert" mine
    starts all.csv --target mood --pretrained mine
    stdout_has "model: mine, learning_rate_factor: 0.05"
    stdout_has "model: facebook/dinov2-small, trainable: false"
    fits
    mkdir elsewhere
    trainer init reviews.csv --target mood --pretrained=mine >elsewhere/model.yaml
    grep -q "model: $PWD/mine" elsewhere/model.yaml
}

@test "one backbone may be named for texts, and one for images" {
    write_photos
    write_reviews
    starts all.csv --target mood --pretrained "$CHECKPOINTS/bert" --pretrained "$CHECKPOINTS/vit"
    stdout_has "/bert, learning_rate_factor"
    stdout_has "/vit, trainable: false"
    exits 2 init all.csv --target mood --pretrained "$CHECKPOINTS/bert" --pretrained "$CHECKPOINTS/minilm"
    stderr_has "two backbones for texts"
}

@test "a backbone reads each frame of a video" {
    [[ -e $(dirname "$TRAINER")/trainer-video.so ]] || skip "the video module was not built"
    cache_as timm/resnet18.a1_in1k timm-resnet
    local class i
    for class in h264 vp9; do
        mkdir -p clips/$class
        for i in 0 1 2 3 4; do
            cp "$ROOT/tests/fixtures/videos/counters/$class".[mw][pe]* "clips/$class/$i.mp4"
        done
    done
    starts clips --pretrained
    stdout_has "{type: frames, sample: 8}"
    stdout_has "        - pretrained: {name: backbone, model: timm/resnet18.a1_in1k, trainable: false}"
    fits
}

@test "a backbone gives a decoder each token" {
    cache_as sentence-transformers/all-MiniLM-L6-v2 minilm
    write_reviews
    cut -d, -f1 reviews.csv | tail -n +2 | tee from.txt | sed 's/day/night/' >to.txt
    starts '{from: from.txt, to: to.txt}' --target to --pretrained
    stdout_has "trainable: false, output: sequence}"
}

@test "plain init downloads nothing, and mentions the flag where it would help" {
    write_photos
    succeeds init photos
    stdout_has "# 'trainer init --pretrained' downloads a backbone"
    stderr_has "--pretrained"
    stdout_lacks "- pretrained"
    write_table table.csv
    succeeds init table.csv --target class --quick
    stdout_lacks pretrained
}

@test "a backbone that does not suit the data, or cannot be had, is refused" {
    write_photos
    write_table table.csv
    exits 2 init table.csv --target class --pretrained
    stderr_has "none of the inputs is one"
    exits 2 init photos --pretrained "$CHECKPOINTS/bert"
    stderr_has "reads texts, and the data has none"
    exits 6 init photos --pretrained me/absent
    stderr_has "HF_HUB_OFFLINE is set"
    exits 6 init photos --pretrained
    stderr_has "the config is printed"
}
