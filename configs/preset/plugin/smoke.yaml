# @package _global_
defaults:
  - /preset/plugin/demo@_here_

train: {max_steps: 8, batch_size: 8, validations: 2, validation_samples: 8}
