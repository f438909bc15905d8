# @package _global_
# Every step, for a moment.
defaults:
  - /preset/vital/demo@_here_

model:
  planner: {layers: 1}

tokenizer: &stage {max_steps: 8, batch_size: 8, validation_samples: 8}
planner: *stage
hard_scenes: {tries: 16, min_gain: 0}
actor: *stage
