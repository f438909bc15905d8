# @package _global_
defaults:
  - /preset/pilot/demo@_here_

model:
  planner: {width: 16, layers: 1, euler_steps: 2}

pretrain: &stage {max_steps: 8, batch_size: 8, validations: 2, validation_samples: 8}
midtrain: *stage
base: *stage
preference: *stage
recovery: *stage
mining:
  pairs: &search {every_s: 1.0, shards: 1}
  recoveries: *search
