# @package _global_
# Trains in minutes on one core.
observation: {width_px: 128, height_px: 64}
labels:
  birds_eye: {ahead_m: 48, side_m: 16}

model:
  tokenizer:
    cnn:
      name: fasternet_t0  # its stem takes 4x4 patches, which costs a CPU a third of ResNet's
      options: {embed_dim: 8, depths: [0, 0, 1, 1], n_div: 1, mlp_ratio: 1, out_indices: [2]}
      grid: [4, 8]
    width: 64
  encoder:
    kind: cnn
    name: fasternet_t0
    options: {embed_dim: 12, depths: [0, 1, 2, 1], n_div: 1, mlp_ratio: 1, out_indices: [2]}
    grid: [4, 8]
  planner: {width: 48, layers: 2, heads: 2, near_emphasis: 1}
  actor: {width: 64}

tokenizer: &stage
  passes: 20
  max_steps: 800
  batch_size: 32
  optimiser: muon
  lr: 4.0e-3
  braking_repeats: 3
  validations: 2
  validation_samples: 1024
  processes: 1
  workers: 0
  feature_cache_gb: 0.5
  compile: false  # it would take longer than it saves
  save_every_s: 20
planner:
  <<: *stage
  max_steps: 1500
  # A short training has to spend itself on what is driven: the poses, and the nearest most.
  loss_weights: {flow: 1, waypoints: 8}
hard_scenes: {logs: 250}
actor: {<<: *stage, max_steps: 400, optimiser: adamw, lr: 1.0e-3, braking_repeats: 1}
