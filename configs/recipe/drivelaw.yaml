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
  future_s: [  # 12 s at 10 Hz, the rate of nuPlan's cameras
    0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9,
    2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7, 3.8,
    3.9, 4, 4.1, 4.2, 4.3, 4.4, 4.5, 4.6, 4.7, 4.8, 4.9, 5, 5.1, 5.2, 5.3, 5.4, 5.5, 5.6, 5.7,
    5.8, 5.9, 6, 6.1, 6.2, 6.3, 6.4, 6.5, 6.6, 6.7, 6.8, 6.9, 7, 7.1, 7.2, 7.3, 7.4, 7.5, 7.6,
    7.7, 7.8, 7.9, 8, 8.1, 8.2, 8.3, 8.4, 8.5, 8.6, 8.7, 8.8, 8.9, 9, 9.1, 9.2, 9.3, 9.4, 9.5,
    9.6, 9.7, 9.8, 9.9, 10, 10.1, 10.2, 10.3, 10.4, 10.5, 10.6, 10.7, 10.8, 10.9, 11, 11.1, 11.2,
    11.3, 11.4, 11.5, 11.6, 11.7, 11.8, 11.9, 12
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
