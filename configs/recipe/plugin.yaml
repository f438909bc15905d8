# @package _global_
# Your own network, in one stage. See docs/your-own-policy.md.
recipe: plugin

model:
  target: ???  # module:Class
  options: {}

# As in the TransFuser recipe, so that both use one cache.
observation:
  width_px: 352
  height_px: 256
  cameras: [front]
  past_s: [1.0]
  target_distances_m: [40, 60, 80]

labels:
  birds_eye: {ahead_m: 64, side_m: 32, pixels_per_m: 4}
  waypoints: 64
  waypoint_step_s: 0.1
  path_points: 32
  path_step_m: 1.0
  future_s: []

train:
  passes: 30
  max_steps: null
  batch_size: 256
  optimiser: adamw
  lr: 3.0e-4
  weight_decay: 0.01
  clip_norm: 1.0
  cycles: [1]
  warm_up_share: 0.05
  hold_share: 0
  loss_weights: {}
  new_modules: []
  frozen_modules: []
  frozen_statistics: false
  min_route_m: 0
  braking_repeats: 1
  future_frames: 0
  validations: 15
  validation_samples: 2048
  processes: null
  workers: 12
  feature_cache_gb: 400
  compile: null
  cuda_graph: true
  save_every_s: 300
