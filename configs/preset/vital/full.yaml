# @package _global_
# LTX-Video stands in for the published video backbone.
defaults:
  - /network/ltx-video@model.encoder
  - _self_

model:
  encoder: {kind: video}

planner:
  side_by_side: false  # one GPU holds the networks of one seed
  validated_at_once: 16
  compile: false  # blocks of this size keep a GPU busy as they are
  cuda_graph: false
  save_every_s: 1800
actor: {compile: false, cuda_graph: false, save_every_s: 1800}
