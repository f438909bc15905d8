# @package _global_
# DriveLaW at its published sizes, from LTX-Video 0.9.5. Smaller profiles shrink it.
defaults:
  - /network/ltx-video@model
  - _self_

recipe: drivelaw

observation:
  width_px: 1344
  height_px: 768
  past_s: [1.5, 1.0, 0.5]
  target_distances_m: [20]  # it only sets the command
  cameras: [front]

labels:
  birds_eye: {ahead_m: 48, side_m: 16, pixels_per_m: 1}
  waypoints: 8
  waypoint_step_s: 0.5
  path_points: 4
  path_step_m: 8.0
  future_s: [  # 15 s at 8 Hz
    0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.25, 1.375, 1.5, 1.625, 1.75, 1.875,
    2, 2.125, 2.25, 2.375, 2.5, 2.625, 2.75, 2.875, 3, 3.125, 3.25, 3.375, 3.5, 3.625, 3.75,
    3.875, 4, 4.125, 4.25, 4.375, 4.5, 4.625, 4.75, 4.875, 5, 5.125, 5.25, 5.375, 5.5, 5.625,
    5.75, 5.875, 6, 6.125, 6.25, 6.375, 6.5, 6.625, 6.75, 6.875, 7, 7.125, 7.25, 7.375, 7.5,
    7.625, 7.75, 7.875, 8, 8.125, 8.25, 8.375, 8.5, 8.625, 8.75, 8.875, 9, 9.125, 9.25, 9.375,
    9.5, 9.625, 9.75, 9.875, 10, 10.125, 10.25, 10.375, 10.5, 10.625, 10.75, 10.875, 11, 11.125,
    11.25, 11.375, 11.5, 11.625, 11.75, 11.875, 12, 12.125, 12.25, 12.375, 12.5, 12.625, 12.75,
    12.875, 13, 13.125, 13.25, 13.375, 13.5, 13.625, 13.75, 13.875, 14, 14.125, 14.25, 14.375,
    14.5, 14.625, 14.75, 14.875, 15
  ]

model:
  planner:
    width: 512
    heads: 16
    denoising_step: 1
    future_latents: 2
    euler_steps: 5
    time_shift: 1.8
    temperature: 1
    flow_loss: velocity_mse
    noise_draws: 1
    near_emphasis: 0

sizes:
  motion: {width_px: 736, height_px: 352}
  detail: {width_px: 1280, height_px: 704}

autoencoder: null

motion: &stage
  passes: 100
  max_steps: 30000
  batch_size: 4
  optimiser: adamw
  lr: 1.0e-5
  weight_decay: 0.05
  clip_norm: 1.0
  cycles: [1]
  warm_up_share: 0.02
  hold_share: 0
  loss_weights: {}
  new_modules: [video]
  frozen_modules: [codec]
  frozen_statistics: false
  min_route_m: 0
  braking_repeats: 1
  future_frames: 120
  validations: 15
  validation_samples: 64
  processes: null
  workers: 4
  feature_cache_gb: 400
  compile: false  # blocks of this size keep a GPU busy as they are
  cuda_graph: false
  save_every_s: 1800

detail:
  <<: *stage
  future_frames: 24

planning:
  <<: *stage
  max_steps: 44000
  batch_size: 192
  lr: 3.0e-5
  weight_decay: 1.0e-5
  warm_up_share: 0.023
  hold_share: 0.99
  new_modules: [video, planner]
  future_frames: 0
  validation_samples: 512

video_benchmark:
  rate_hz: 0.05
  past_s: 1.5
  frames: 24
  frame_s: ${labels.future_s[0]}
  size: ${sizes.detail}
  features: resnet18.a1_in1k
  videos: 4

reinjection: {where: masked, steps: 3, sigma: 0.3, threshold: 1}
