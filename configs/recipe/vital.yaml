# @package _global_
# VITAL at its published sizes. docs/vital.md says which numbers are our choice.
recipe: vital

observation:
  width_px: 672
  height_px: 384
  past_s: []
  target_distances_m: [40]  # gives the command

labels:
  birds_eye: {ahead_m: 64, side_m: 32, pixels_per_m: 1}  # only for the report's pictures
  waypoints: 40
  waypoint_step_s: 0.1
  path_points: 4
  path_step_m: 8.0
  future_s: [1, 2, 3, 4]

model:
  action_target: vital  # the controls are autoencoder and raw
  tokenizer:
    cnn: {name: resnet18, options: {}, grid: [4, 7]}
    token_size: 64
    width: 256
  residual_size: 12
  encoder: ???  # each preset has its own kind
  planner:
    width: 1024
    layers: 30
    heads: 16
    noise_draws: 1
    shift: 5
    euler_steps: 1
    near_emphasis: 0
    command_side_m: 4
    share_without_command: 0.02
  actor:
    width: 256
    exploration_m: 0.3
    max_shift_m: 0.75
    max_turn_rad: 0.15
    max_code_rms: 4

# The recipe adds to each stage the future frames that it needs, and what is new or frozen in it.
tokenizer: &stage
  passes: 10
  max_steps: 30000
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
  validations: 10
  validation_samples: 2048
  processes: null
  workers: 12
  feature_cache_gb: 400
  compile: null
  cuda_graph: true
  save_every_s: 300

planner:
  <<: *stage
  batch_size: 128
  lr: 1.0e-4
  loss_weights: {flow: 1, waypoints: 0}

hard_scenes:
  logs: 20000
  scenes_per_log: 4
  tries: 128
  min_gain: 0.05
  anchors_per_hard_scene: 1

actor:
  <<: *stage
  passes: 20
  loss_weights: {reward: 1, anchor: 0.5, prior: 0.2}
