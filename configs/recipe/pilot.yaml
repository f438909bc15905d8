# @package _global_
# After SimForge Pilot-4B. Smaller profiles shrink it. docs/pilot.md says which numbers are ours.
recipe: pilot
driver: {selector: true, veto: true}

observation:
  width_px: 448
  height_px: 256
  cameras: [front, front_left, front_right]
  past_s: [1.5, 1.0, 0.5]
  target_distances_m: [5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80]

labels:
  birds_eye: {ahead_m: 64, side_m: 32, pixels_per_m: 4}
  waypoints: 50
  waypoint_step_s: 0.1
  path_points: 1  # no path is predicted
  path_step_m: 1.0

model:
  backbone: vlm
  vlm:
    name: Qwen/Qwen3-VL-4B-Instruct
    revision: main
    dtype: bfloat16
    processor: {}
    prompt: You are driving. Mind the lanes, the signals and the road users in these camera frames.
    layer: 24
    bev_tokens: [16, 16]
  transfuser:
    backbone: {name: resnet34.a1_in1k, pretrained: true, options: {}}
    bev_backbone: {name: resnet34, pretrained: false, options: {}}
    camera: true
    frame_tokens: [4, 7]
    bev_tokens: [8, 8]
    fusion_blocks: [2, 2, 2, 2]
    fusion_heads: 4
    registers: 8
    dropout: 0.1
  heads: {width: 128, cell_m: 1}
  planner:
    width: 1024
    layers: 32
    heads: 16
    poses_per_token: 1
    command_point: 6
    route_dropout: 0.2
    history_dropout: 0.5
    noise_draws: 4
    flow_time_power: 2
    flow_loss: l1
    near_emphasis: 0
    euler_steps: 10
    temperature: 1

pretrain: &stage
  passes: 4
  max_steps: 20000
  batch_size: 128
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
  validation_samples: 1024
  processes: null
  workers: 12
  feature_cache_gb: 400
  compile: null
  cuda_graph: true
  save_every_s: 1200

midtrain:  # only for model.backbone=transfuser
  <<: *stage
  new_modules: [planner]

base: &planner
  <<: *stage
  max_steps: 40000
  lr: 1.0e-4
  new_modules: [planner]
  frozen_modules: [encoder, neck, semantics, boxes]

mining:
  simulator:
    kind: sim-closed-loop
    warm_up_s: 1.0
    replan_s: 0.5
    shortest_scene_s: 4
    longest_scene_s: 20
    videos: 0
  pairs:
    <<: &search {logs: 4096, before_s: 4.0, every_s: 0.2, horizon_s: 3.0, shards: 8}
    draws: 8
    braking: [2.0, 3.5, 5.0]
  recoveries:
    <<: *search
    horizon_s: 4.0
    settle_s: [2.0, 1.0, 0.5]

recovery: &refining
  <<: *planner
  max_steps: 2000
  batch_size: 32
  lr: 5.0e-6
  new_modules: []
  mined_share: 0.25
  most_showings: 20
  trained_on_metric_of: [sim-closed-loop]  # its rules certify the mined plans

preference:
  <<: *refining
  max_steps: 500
  preferring: {beta: 10, weight: 0.2}
