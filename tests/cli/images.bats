#!/usr/bin/env bats
# Image files as cameras and other programs save them. tests/fixtures/images/make.py says what each one holds.
# shellcheck disable=SC2154 # bats's `run` sets output and stderr
load helpers

IMAGES=$ROOT/tests/fixtures/images

# write_job ENCODER FILE...
write_job() {
    { echo y,x && printf '%s\n' "${@:2}" | awk '{ print NR "," $0 }'; } >table.csv
    cat >model.yaml <<YAML
data: {train: table.csv, target: y, columns: {x: $1, y: {type: number, scale: none}}}
model: [flatten, dense: 1]
YAML
}

# distinct_examples DIVISOR: prints each different example once, as whole numbers.
distinct_examples() {
    trainer preview --rows all --strict |
        awk -F, -v by="$1" 'NR > 1 { for (i = 1; i < NF; i++) printf "%.0f ", $i * by; print "" }' | sort -u
}

@test "every orientation, layout and depth of one picture gives the same pixels" {
    write_job '{type: image, channels: 1}' "$IMAGES"/greys/6.png "$IMAGES"/greys/*
    run -0 distinct_examples 255
    stdout_is "0 51 102 153 204 255 "
    write_job '{type: image, size: [5, 2]}' "$IMAGES"/greys/[1-8].*
    run -0 distinct_examples 255
    [[ ${#lines[@]} == 1 ]]
}

@test "a JPEG is turned upright" {
    write_job '{type: image, channels: 1}' "$IMAGES"/blocks/*
    run -0 distinct_examples 255
    [[ ${#lines[@]} == 1 && $output == "0 0 0 0 0 0 0 0 51 "* ]]
}

@test "what cannot be read as one picture is refused by name" {
    write_job '{type: image, size: 2}' "$IMAGES/refused/float.tif"
    exits 3 check
    stderr_has "floating-point numbers of 32 bits"
    write_job '{type: image, size: 2}' "$IMAGES/refused/pages.tif"
    exits 3 check
    stderr_has "several pages"
    write_job '{type: image, size: 2}' "$IMAGES/refused/animated.webp"
    exits 3 check
    stderr_has "animated WebP"
}

@test "a file that is cut short is broken in every format" {
    for name in colour.bmp 1.tif 1.webp; do
        head -c -8 "$IMAGES/greys/$name" >"$name"
        write_job '{type: image, size: 2}' "$name"
        exits 3 check
        stderr_has "image is broken"
    done
}

@test "init stretches 16-bit images that use little of their range" {
    mkdir -p scans/dark scans/light
    for i in 1 2 3 4 5 6; do
        cp "$IMAGES/faint/dark.png" "scans/dark/$i.png"
        cp "$IMAGES/faint/light.png" "scans/light/$i.png"
    done
    trainer init scans >model.yaml
    grep -F 'range: [1000, 1010]' model.yaml
    run -0 distinct_examples 1
    [[ ${#lines[@]} == 2 && ${lines[0]} == "0 0 "* && ${lines[1]} == "1 1 "* ]]
}

@test "a target that a flip or shift leaves behind gets a warning" {
    mkdir a
    cp "$IMAGES/faint/dark.png" a
    { echo image,mask,width,height,nose_x,nose_y && printf 'a/dark.png,a/dark.png,%s\n' 1,2,3,4 4,3,2,1; } >table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, input: image, target: mask, columns: {image: image, mask: image}}
model: [random_flip, conv2d: {filters: 3, kernel_size: 1}]
training: {loss: mse}
YAML
    succeeds check
    stderr_has "moves the image but not the target 'mask'"
    local shifted=(--set 'model=[{random_translation: 0.1}, flatten, {dense: 2}]')
    succeeds check "${shifted[@]}" --set 'data.target=[nose_x, nose_y]'
    stderr_has "moves the image but not the target"
    succeeds check "${shifted[@]}" --set 'data.target=[width, height]'
    stderr_lacks "moves the image"
}

@test "init keeps a clip's frames together, and takes NA for a class" {
    for clip in {NA,null}/{1,2,3}; do
        mkdir -p "clips/$clip"
        cp "$IMAGES"/greys/[1-3].png "clips/$clip"
    done
    trainer init clips >model.yaml
    grep -F 'split: {group: {column: image, by: folder}}' model.yaml
    succeeds check --strict
    stdout_has "2 classes: NA, null"
}
