# @package _global_
# Every stage, for a few steps.
defaults:
  - /preset/drivelaw/demo@_here_

autoencoder: &stage {max_steps: 4, batch_size: 4, validations: 1, validation_samples: 4}
motion: *stage
detail: *stage
planning: *stage
