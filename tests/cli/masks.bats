#!/usr/bin/env bats
# Masks as targets: how they are read, trained on and written. tests/fixtures/masks/make.py draws the one mask.
# shellcheck disable=SC2154 # the helpers set fit_flags, and bats's `run` sets output
load fit_helpers

MASKS=$ROOT/tests/fixtures/masks
SHAPES=$ROOT/data/samples/shapes/shapes.csv
THREE_CLASSES=0,0,0,0,0,0,0,0,0,0,1,1,0,2,0,0,1,1,0,2,0,0,0,1
TWO_CLASSES=${THREE_CLASSES//2/1}

# write_job OPTIONS MASK...: a row for each mask. The model learns image.png's mask in a moment.
write_job() {
    local options=$1 mask
    shift
    echo image,mask >table.csv
    for mask; do echo "$MASKS/image.png,$MASKS/$mask"; done >>table.csv
    cat >model.yaml <<YAML
data: {train: table.csv, target: mask, columns: {image: image, mask: {type: mask, $options}}}
model: [conv2d: {filters: auto, kernel_size: 1, activation: softmax}]
training: {optimizer: {adam: 0.5}, epochs: 60}
YAML
}

# reads_as CLASSES OPTIONS MASK...: every mask becomes these classes, pixel by pixel.
reads_as() {
    local expected=$1
    shift
    write_job "$@"
    succeeds preview model.yaml
    [[ $(tail -n +2 <<<"$output" | cut -d, -f73- | sort -u) == "$expected" ]] || fail "not $expected: $*"
}

classes_are() {
    succeeds check model.yaml --json
    json_holds "[.. | .classes? // empty][0] == $1"
}

@test "masks of numbers read alike, however they were saved" {
    reads_as $THREE_CLASSES '' numbers.png deep_small.png numbers_as_rgb.png numbers.bmp large.png turned.png palette.png
    classes_are '["0", "1", "2"]'
    for mask in from_one.png spread.png deep.png black_palette.png; do
        reads_as $THREE_CLASSES '' $mask
    done
    reads_as "$TWO_CLASSES" '' white.png one_bit.png packed_greys.png
    classes_are '["0", "255"]'
}

@test "masks of colours read alike, whatever the order of their palettes" {
    reads_as $THREE_CLASSES '' rgb.png palette.png reordered.png
    classes_are '["#000000", "#800000", "#008000"]'
    reads_as $THREE_CLASSES '' palette.png reordered.png
    stderr_has "the masks' palettes differ, so each colour is a class"
    reads_as $THREE_CLASSES '' rgba.png
    reads_as "$TWO_CLASSES" '' opacity.png
    classes_are '["transparent", "#000000"]'
    reads_as "$TWO_CLASSES" "classes: {ground: '#000000', thing: ['#800000', '#008000']}" rgb.png palette.png
}

@test "255 after class numbers has no class, unless the config says otherwise" {
    reads_as "-1,-1${THREE_CLASSES#0,0}" '' void.png void_palette.png
    stderr_has "pixels of 255 are taken to have no class"
    reads_as "3,3${THREE_CLASSES#0,0}" 'ignore: none' void.png
    reads_as "${THREE_CLASSES//2/-1}" 'ignore: 2' numbers.png
}

@test "soft and JPEG masks are refused with their cause, and a threshold reads them" {
    write_job '' white.png soft.png
    exits 3 check model.yaml
    stderr_has "table.csv:3: the mask of 'mask' has values such as"
    stderr_has "anti-aliasing"
    write_job '' white.jpg
    exits 3 check model.yaml
    stderr_has "white.jpg: it is a JPEG"
    reads_as "$TWO_CLASSES" 'threshold: 128' white.png soft.png white.jpg
}

@test "masks that contradict each other or their images are refused" {
    write_job '' white.png ones.png
    exits 3 check model.yaml
    stderr_has "some masks of column 'mask' are 0 and 1, and others 0 and 255"
    reads_as "$TWO_CLASSES" 'classes: {background: 0, object: [1, 255]}' white.png ones.png
    write_job '' numbers.png sideways.png
    exits 3 check model.yaml
    stderr_has "sideways.png is 6 high and 4 wide, but its image is 4 high and 6 wide"
    write_job '' empty.png
    exits 3 check model.yaml
    stderr_has "have only the value 0"
    write_job 'classes: [0, 1]' numbers.png
    exits 3 check model.yaml
    stderr_has "has the value 2, which is none of its classes (0, 1)"
    write_job 'classes: [0, 1], ignore: 1' numbers.png
    exits 2 check model.yaml
    stderr_has "the value 1 is listed twice"
}

@test "folders of images and masks are paired in order, with a warning if their names disagree" {
    mkdir photos truth
    for number in 1 2 10; do
        cp "$MASKS/image.png" photos/photo_$number.png
        cp "$MASKS/numbers.png" "$(printf truth/mask_%03d.png $number)"
    done
    write_job ''
    succeeds check model.yaml --set 'data.train={image: photos, mask: truth}'
    stderr_lacks "paired"
    mv truth/mask_002.png truth/mask_020.png
    succeeds check model.yaml --set 'data.train={image: photos, mask: truth}'
    stderr_has "puts photo_2.png with mask_010.png (such pairs: 2)"
}

@test "a model whose output no mask could fit is refused" {
    write_job '' numbers.png
    exits 2 check model.yaml --set 'model=[conv2d: {filters: auto, kernel_size: 3}]'
    stderr_has "gives [2, 4, 3], but the mask 'mask' needs [4, 6, classes]"
    exits 2 check model.yaml --set 'model=[random_flip: {name: flip}, concatenate: [flip, input], dense: auto]'
    stderr_has "joins an image that 'flip' has moved with one that it has not"
    exits 2 check model.yaml --set 'model=[zero_padding2d: 1, random_flip, conv2d: {filters: auto, kernel_size: 3}]'
    stderr_has "put the random layers first"
    exits 2 check model.yaml --set training.loss=mse
    stderr_has "a mask is trained with a cross-entropy, dice or focal"
}

@test "predicted masks have the user's values, and their images' names and sizes" {
    printf '%s\n' id,image "a,$MASKS/image.png" "b,$MASKS/large_image.png" c,absent.png "d,$MASKS/image.png" >new.csv
    for mask in from_one.png deep.png palette.png rgb.png rgba.png; do
        write_job '' $mask
        fits model.yaml
        succeeds predict out new.csv --keep id -o masks/
        [[ $(paste -sd' ' masks/predictions.csv) == 'id,mask a,image.png b,large_image.png c, d,image-4.png' ]]
        # A PNG's bytes 16 to 25 are its size, depth and colour type. Pillow packs a small palette into fewer bits.
        cmp -i 16 -n 8 masks/large_image.png "$MASKS/large.png"
        cmp -i 25 -n 1 masks/image.png "$MASKS/$mask"
        printf '%s\n' image,mask "$MASKS/image.png,"masks/{image,large_image}.png "$MASKS/image.png,$MASKS/$mask" >again.csv
        succeeds eval out --data again.csv --json
        json_holds '.metrics.iou == 1'
    done
    succeeds predict out new.csv --format jsonl
    jq -r .mask <<<"${lines[0]}" | base64 -d | cmp - masks/image.png
    exits 2 predict out new.csv
    stderr_has "give -o FOLDER/"
    exits 2 predict out new.csv -o one.png
    stderr_has "give -o FOLDER/"
    mkdir truth && cp "$MASKS/rgb.png" truth/image.png
    exits 2 predict out new.csv -o truth
    stderr_has "holds other files"
    cmp truth/image.png "$MASKS/rgb.png"
}

@test "unet: learns under flips and shifts, which it could not if its masks stayed put" {
    fits "$ROOT/configs/unet.yaml" --json
    stderr_lacks "is taken for units" # as 1.png over 2.png might be
    json_holds '.published and .metrics.val_iou >= 0.9 and .trivial_baseline.val_iou.value < 0.3'
    [[ $(column iou <out/latest/history.csv | tail -1) == 0.[89]* ]] || fail "training is scored on unmoved masks"
    [[ $(grep -o '<img alt="the [a-z ]*"' out/latest/report.html | wc -l) == 18 ]] || fail "the report lacks masks"
    succeeds eval out "${fit_flags[@]}" --json
    json_holds ".metrics.iou == $(jq .metrics.val_iou out/latest/summary.json)"
    succeeds quantize out -o small.h5 --set quantize.tolerance=0.03
    succeeds eval small.h5 --data "$SHAPES" --json
    json_holds '.metrics.iou >= 0.9'
    succeeds export small.h5 -o small.onnx --json
    json_holds '.outputs[0] | .shape == ["batch", 16, 16, 3] and .classes == ["background", "disc", "box"]'
}

@test "an interrupted run with moving masks ends as a whole one does" {
    local flags=("$ROOT/configs/unet.yaml" --set training.epochs=2 --set training.loss=dice --set 'expect=[]')
    fits "${flags[@]}" --output unbroken
    signal_at_rename TERM checkpoint.h5:1 "${flags[@]}" --set 'training.checkpoint_every=3 steps'
    fits "${flags[@]}" --threads 2 --json
    json_holds '.resumed_from_step == 4'
    same_run unbroken out
}

@test "init writes a U-Net for a table of images and masks" {
    succeeds init "$SHAPES" --target mask
    stdout_has "mask: mask"
    stdout_has "random_flip"
    echo "$output" >model.yaml
    fits model.yaml --set training.epochs=10 --json
    json_holds '.metrics.val_iou >= 0.8'
}

@test "init says what to do about masks in a format that is not read" {
    for ending in gif:GIF8 npy:NUMPY; do
        echo image,mask >pairs.csv
        for row in {1..20}; do
            echo "${ending#*:}" >"$row.${ending%:*}"
            echo "$MASKS/large_image.png,$row.${ending%:*}"
        done >>pairs.csv
        exits 3 init pairs.csv --target mask
        stderr_has "the target 'mask' names images that cannot be read (20.${ending%:*}: "
        stderr_has "PNG, JPEG, BMP, TIFF or WebP"
        stderr_lacks "choose another"
    done
}

@test "the report shows the images that a classifier gets most confidently wrong" {
    cp "$MASKS/large_image.png" '<b>&odd.png'
    { echo image,kind && for _ in 1 2 3 4; do printf '%s\n' "$MASKS/large_image.png,photo" "$MASKS/large.png,mask"; done; } >train.csv
    { cat train.csv && echo '<b>&odd.png,mask'; } >held.csv
    printf '%s\n' 'data: {train: train.csv, test: held.csv, target: kind, columns: {image: image}}' \
        'model: [flatten, dense: {units: auto, activation: softmax}]' 'training: {optimizer: {adam: 0.05}, epochs: 30}' >model.yaml
    fits model.yaml
    run grep '<img' out/latest/report.html
    [[ ${#lines[@]} == 1 ]] || fail "not the one mislabelled image"
    stdout_has '<bdi>&lt;b&gt;&amp;odd.png</bdi>'
    stdout_has '<p class=bad><bdi>photo</bdi>'
}
