# @package _global_
# Every loss, for a few steps.
defaults:
  - /preset/transfuser/demo@_here_

model:
  encoder: {fusion_blocks: [0, 1, 1], dropout: 0.1}
  planner: {layers: 1, dropout: 0.1, outputs: [waypoints, actions, path], euler_steps: 2}

pretrain: &stage {max_steps: 8, batch_size: 8, validations: 2, validation_samples: 8}
midtrain: *stage
posttrain: *stage
