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
