# @package _global_
defaults:
  - /preset/transfuser/smoke@_here_

model:
  encoder: {bev_backbone: null}
