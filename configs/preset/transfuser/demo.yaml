# @package _global_
# A network of 0.27M parameters, and a schedule of minutes.
observation: {width_px: 128, height_px: 64}
labels:
  birds_eye: {ahead_m: 48, side_m: 16, pixels_per_m: 1}
  waypoints: 8
  waypoint_step_s: 0.5
  path_points: 4
  path_step_m: 8.0

model:
  encoder:
    backbone: &backbone
      name: fasternet_t0  # its stem takes 4x4 patches, which costs a CPU a third of ResNet's
      pretrained: false
      options: {embed_dim: 12, depths: [0, 1, 1, 1], n_div: 1, mlp_ratio: 1, out_indices: [0, 1, 2]}
    bev_backbone: *backbone
    frame_tokens: [4, 8]
    bev_tokens: [4, 6]
    fusion_blocks: [0, 0, 2]
    fusion_heads: 2
    registers: 4
    dropout: 0
  heads: {width: 16, cell_m: 4}
  planner:
    width: 32
    layers: 2
    heads: 2
    dropout: 0
    outputs: [waypoints, path]
    noise_draws: 2
    euler_steps: 2
    # A short training has to spend itself on what is driven: the first second, from pure noise.
    flow_time_power: 4
    near_emphasis: 1.5
  navigation: {scale_m: 6, centred: true, share_without: 0.02}

pretrain: &stage
  passes: 20
  max_steps: 400
  batch_size: 32
  optimiser: muon
  lr: 4.0e-3
  cycles: [1]
  braking_repeats: 4
  validations: 3
  validation_samples: 256
  processes: 1
  workers: 0
  feature_cache_gb: 0.5
  compile: false  # it would take longer than it saves
  save_every_s: 20
midtrain: {<<: *stage, max_steps: 3600, loss_weights: {waypoints: 16, path: 4}}
posttrain:
  <<: *stage
  max_steps: 1800
  lr: 6.0e-3
  braking_repeats: 3
  frozen_modules: [encoder, neck, semantics, boxes]  # the heads have no say in a plan
  loss_weights: {waypoints: 16, path: 16}
