# @package _global_
observation: {width_px: 128, height_px: 64}
labels:
  birds_eye: {ahead_m: 48, side_m: 16, pixels_per_m: 1}
  waypoints: 8
  waypoint_step_s: 0.5
  path_points: 4
  path_step_m: 8.0

train:
  passes: 20
  max_steps: 4000
  batch_size: 32
  lr: 2.0e-3
  braking_repeats: 4
  validations: 3
  validation_samples: 256
  processes: 1
  workers: 0
  feature_cache_gb: 0.5
  save_every_s: 20
