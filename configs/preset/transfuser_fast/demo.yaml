# @package _global_
# A narrower encoder with fewer tokens, and perception losses only in pretraining.
defaults:
  - /preset/transfuser/demo@_here_

model:
  encoder:
    backbone:
      options: {embed_dim: 8}
    bev_backbone: null
    bev_tokens: [2, 3]
    fusion_blocks: [0, 0, 1]

pretrain: {max_steps: 300}
midtrain: {max_steps: 2400, frozen_modules: [neck, semantics, boxes]}
posttrain: {max_steps: 1700}
