# @package _global_
# The joint32 model of "Driving Made Simple" (KE:SAI, 2026). Smaller profiles shrink it.
recipe: transfuser
two_stages: false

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

model:
  encoder:
    backbone: {name: resnet34.a1_in1k, pretrained: true, options: {}}
    bev_backbone: {name: resnet34, pretrained: false, options: {}}
    camera: true
    frame_tokens: [8, 11]
    bev_tokens: [8, 8]
    fusion_blocks: [2, 2, 2, 2]
    fusion_heads: 4
    registers: 8
    dropout: 0.1
  heads: {width: 64, cell_m: 1}
  ego: {speed_dropout: 0, history_s: []}
  planner:
    method: flow
    flow_loss: clean_l1
    width: 256
    layers: 6
    heads: 8
    dropout: 0.1
    outputs: [waypoints, actions, path]
    noise_draws: 4
    euler_steps: 8
    temperature: 0
    samples: 1
    flow_time_power: 1
    near_emphasis: 0
  navigation: {scale_m: 50, centred: false, share_without: 0.75}

pretrain: &stage
  passes: 31
  max_steps: null
  batch_size: 256
  optimiser: adamw
  lr: 3.0e-4
  weight_decay: 0.01
  clip_norm: 1.0
  cycles: [1, 2, 4, 8, 16]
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

midtrain:
  <<: *stage
  passes: 15
  cycles: [1, 2, 4, 8]
  new_modules: [scene, planner]

posttrain:
  <<: *stage
  passes: 15
  cycles: [1, 2, 4, 8]
  new_modules: [navigation]
  frozen_modules: [encoder, neck]
