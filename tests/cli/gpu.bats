#!/usr/bin/env bats
# The commands on a GPU: what may be lacking, the memory limit, and the same results as on the CPU.
# shellcheck disable=SC2154 # bats's `run` sets output and stderr
load gpu_helpers

EVERY_7=(--set 'training.checkpoint_every=7 steps')

@test "a missing driver, card or library is exit 6 and is named" {
    needs_shim
    write_classifier
    SHIM_LACKS=driver refused "no NVIDIA driver is installed"
    SHIM_LACKS=new-driver refused "the NVIDIA driver is too old"
    SHIM_LACKS=card refused "the NVIDIA driver finds no card"
    SHIM_LACKS=cublas refused "the library libcublas.so"
    fit_exits 6 --device cuda:2
    stderr_has "no such card: this host has 2"
}

@test "a missing or foreign module is exit 6 and is named" {
    write_classifier
    mkdir other
    TRAINER_MODULES=other refused "trainer-cuda.so is not in other"
    echo text >other/trainer-cuda.so
    TRAINER_MODULES=other refused "cannot load trainer-cuda.so"
    cp "$INJECTOR" other/trainer-cuda.so
    TRAINER_MODULES=other refused "is not a module of trainer"
}

@test "the real module loads, and says why it has no card" {
    needs_shim
    [[ -e $(dirname "$TRAINER")/trainer-cuda.so ]] || skip "a sanitized build has only the shim"
    write_classifier
    TRAINER_MODULES='' refused "NVIDIA driver"
}

@test "only a model with a convolution needs cuDNN" {
    needs_shim
    write_classifier
    SHIM_LACKS=cudnn fits --set training.epochs=1 --output dense
    write_picture_job
    SHIM_LACKS=cudnn fit_exits 6
    stderr_has "convolutions on cuda:0 need cuDNN: the library libcudnn.so.9 is missing"
    [[ ! -e out/0001 ]] || fail "a run was started"
    SHIM_LACKS=cudnn exits 6 check --device cuda
    stderr_has "need cuDNN"
}

@test "an incomplete cuDNN is exit 6, and the part is named" {
    needs_shim
    write_picture_job
    for part in graph ops cnn heuristic engines_precompiled engines_runtime_compiled; do
        SHIM_LACKS=cudnn_$part fit_exits 6
        stderr_has "is incomplete: its part libcudnn_$part.so.9 does not load"
    done
    [[ ! -e out/0001 ]] || fail "a run was started"
    SHIM_LACKS=cudnn_adv fits --set training.max_steps=1
}

@test "work that a library refuses is told of once" {
    needs_shim
    write_picture_job
    fits --set training.max_steps=2
    stderr_lacks "slower kernel"
    SHIM_LACKS=algorithms fits --set training.max_steps=2
    [[ $(grep -c "cuDNN refuses a conv of layer '.*', so a much slower kernel" <<<"$stderr") == 1 ]] || fail "not once"
    write_classifier
    SHIM_LACKS=algorithms fits --set training.max_steps=2
    stderr_has "cuBLAS refuses a matmul of layer 'hidden'"
}

@test "the hardware tests skip where there is no card, and fail where one cannot be used" {
    needs_shim
    SHIM_LACKS=card run -0 "$ROOT/tests/gpu/run" "$TRAINER"
    stdout_has "Skipped the GPU tests"
    SHIM_LACKS=cublas run -6 "$ROOT/tests/gpu/run" "$TRAINER"
    stdout_has "libcublas.so"
}

@test "devices lists the cards, and auto takes the first" {
    succeeds devices --json
    json_holds '.devices[1] | .name == "cuda:0" and .free_bytes > 0 and .free_bytes < .total_bytes'
    succeeds devices
    stdout_has "compute capability"
    write_classifier
    fits --device auto --set training.epochs=1 --json
    stderr_has "device auto chose cuda:0"
    json_holds ".device == \"cuda:0\" and .precision == \"$(has_bf16 && echo tf32 || echo fp32)\""
}

@test "a batch that is over device_memory_limit becomes micro-batches, with the same result" {
    write_classifier
    local job=(--set model.hidden.units=256 --set training.batch_size=160 --set training.epochs=2 --set precision=fp32)
    local limit
    fits "${job[@]}" --output whole
    succeeds check "${job[@]}" --device cuda --json
    json_holds '.micro_batch == 160'
    limit=$(($(jq .device_memory_bytes <<<"$output") - 200000))
    succeeds check "${job[@]}" --device cuda --set device_memory_limit=$limit --json
    json_holds ".micro_batch < 160 and .device_memory_bytes <= $limit"
    SHIM_REPORT=shim.json fits "${job[@]}" --set device_memory_limit=$limit --json
    metrics_match whole/latest/summary.json 1e-5
    on_shim || return 0
    json_holds ".peak_bytes + 32 * 1048576 <= $limit" shim.json # the real cuBLAS holds that much for itself
}

@test "what cannot fit is exit 6 before step 1, with the bytes needed and free" {
    write_classifier
    fit_exits 6 --set device_memory_limit=1MiB
    [[ $stderr =~ "of device memory ("([0-9]+)" bytes)".*"(1048576 bytes) is free" ]] || fail "the bytes are not given"
    [[ ! -e out/0001 ]] || fail "a run was started"
    fits --set "device_memory_limit=${BASH_REMATCH[1]}" --set training.max_steps=1
    on_shim || return 0
    SHIM_MEMORY=200000000 fit_exits 6 --set model.hidden.units=1000000
    stderr_has "of device memory"
}

@test "a limit above the card's memory leaves room for what the plan cannot count" {
    needs_shim
    write_classifier
    SHIM_MEMORY=$((8 << 30)) exits 6 check --device cuda --set device_memory_limit=1000GiB \
        --set 'model=[dense: 40000, dense: 40000, dense: {units: 1, activation: sigmoid}]'
    stderr_has "($(((7 << 30) + (32 << 20))) bytes) is free for it" # cuBLAS's own 32 MiB are not the shim's
}

@test "the full forecasting stack is planned within its memory targets" {
    local job=("$ROOT/configs/forecast.yaml" --device cuda --json)
    succeeds check "${job[@]}" --set device_memory_limit=2850MiB
    json_holds '.micro_batch == 512'
    succeeds check "${job[@]}" --set device_memory_limit=1GiB
    json_holds '.micro_batch >= 64 and .device_memory_bytes <= 1073741824'
    has_bf16 || return 0
    succeeds check "${job[@]}" --set device_memory_limit=1860MiB --set precision=bf16
    json_holds '.micro_batch == 512'
}

@test "a further step is one graph launch and two copies" {
    needs_shim
    write_classifier
    local job=(--set training.batch_size=4 --set training.epochs=1)
    SHIM_REPORT=short.json fits "${job[@]}" --set training.max_steps=16
    SHIM_REPORT=long.json fits "${job[@]}" --set training.max_steps=36
    json_holds "$(<short.json) as \$short | .graph_launches - \$short.graph_launches == 20
                and .loose_launches - \$short.loose_launches == 2 * 20 and .cudnn_loads + .nccl_loads == 0" long.json
}

@test "fit, eval and predict give what the CPU does" {
    write_restless_job
    trains_as_on_the_cpu 1e-3
    scores_as_on_the_cpu out
    trainer predict out table.csv --device cpu --quiet >cpu.csv
    trainer predict out table.csv --device cuda --set precision=fp32 --quiet >gpu.csv
    paste -d, cpu.csv gpu.csv |
        awk -F, '$1 != $(NF / 2 + 1) || ($NF - $(NF / 2)) ^ 2 > 1e-9 { exit 1 } END { exit NR != 201 }'
}

@test "two runs give the same bytes in tf32 and in bf16, with or without graphs and streams" {
    has_bf16 || skip "the card has neither"
    write_restless_job
    for precision in tf32 bf16; do
        TRAINER_ONE_STREAM=1 TRAINER_NO_GRAPHS=1 SHIM_REPORT=shim.json \
            fits --set precision=$precision --output plain-$precision
        fits --set precision=$precision --output $precision
        same_run plain-$precision $precision
    done
    run -1 cmp tf32.log bf16.log
    on_shim || return 0
    json_holds '.graph_launches == 0' shim.json
}

@test "augmented pictures train as on the CPU, and their int8 model scores as there" {
    write_picture_job
    trains_as_on_the_cpu 1e-4
    succeeds quantize out -o int8.h5 --device cuda --tolerance 50% --set quantize.calibration_rows=16
    scores_as_on_the_cpu int8.h5
}

@test "a decoder trains as on the CPU and writes the same sentences, in int8 too" {
    local job=("$ROOT/configs/translate.yaml" --set 'expect=[]' --set training.max_steps=8 --set training.batch_size=4
        --set data.validation=4 --set model.2.units=16 --set model.1.units=8 --set model.0.units=8)
    trains_as_on_the_cpu 1e-3 "${job[@]}"
    head -5 "$ROOT/data/samples/weather.en" >new.en
    trainer quantize out -o int8.h5 --device cpu --threads 1 --metric loss --tolerance 50% --quiet
    for model in out int8.h5; do
        succeeds predict $model '{english: new.en}' --device cuda --set precision=fp32
        stdout_is "$(trainer predict $model '{english: new.en}' --device cpu --threads 1 --quiet)"
    done
}

@test "a checkpoint moves from the CPU to the GPU and back" {
    write_restless_job
    fits --device cpu --output unbroken
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}" --device cpu
    signal_at_rename KILL checkpoint.h5:3 "${EVERY_7[@]}" --set precision=fp32
    stderr_has "resuming out/0001 from step 14"
    fits --device cpu --json
    json_holds '.resumed_from_step == 28 and .steps == 40'
    metrics_match unbroken/latest/summary.json 1e-3
}

@test "a card that fails is exit 6, and the run resumes to the same bytes" {
    needs_shim
    write_restless_job
    fits --output unbroken
    SHIM_BREAKS=15 fit_exits 6 "${EVERY_7[@]}"
    stderr_has "cuda:0 failed in queued work: CUDA says: uncorrectable ECC error"
    [[ ! -e out/model.h5 ]] || fail "a model was published"
    fits --resume
    same_run unbroken out
}
