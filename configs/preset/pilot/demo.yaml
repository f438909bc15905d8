# @package _global_
# TransFuser's small encoder on one camera, and a planner with a token for each second.
observation: {width_px: 128, height_px: 64, cameras: [front], past_s: [1.0]}
labels:
  birds_eye: {ahead_m: 48, side_m: 16, pixels_per_m: 1}

model:
  backbone: transfuser
  transfuser:
    backbone: &backbone
      name: fasternet_t0
      pretrained: false
      options: {embed_dim: 12, depths: [0, 1, 1, 1], n_div: 1, mlp_ratio: 1, out_indices: [0, 1, 2]}
    bev_backbone: *backbone
    frame_tokens: [4, 8]
    bev_tokens: [4, 6]
    fusion_blocks: [0, 0, 2]
    fusion_heads: 2
    registers: 4
    dropout: 0
  vlm:
    name: HuggingFaceTB/SmolVLM-256M-Instruct
    processor: {do_image_splitting: false}
    layer: 15
    bev_tokens: [4, 6]
  heads: {width: 16, cell_m: 4}
  planner:
    width: 48
    layers: 2
    heads: 2
    poses_per_token: 10
    history_dropout: 0.75
    noise_draws: 2
    # A short training has to spend itself on what is driven: the first second, from pure noise.
    flow_time_power: 4
    near_emphasis: 0.5

pretrain: &stage
  passes: 20
  max_steps: 3000
  batch_size: 32
  optimiser: muon
  lr: 4.0e-3
  braking_repeats: 4
  validations: 3
  validation_samples: 256
  processes: 1
  workers: 0
  feature_cache_gb: 0.5
  compile: false  # it would take longer than it saves
  save_every_s: 20
midtrain: {<<: *stage, max_steps: 2000, loss_weights: {waypoints: 32, box_heat: 3}}
base: {<<: *stage, max_steps: 1500, batch_size: 64, lr: 3.0e-3, braking_repeats: 3}

mining:
  pairs: &search {logs: null, shards: 2}
  recoveries: *search
preference: &refining {<<: *stage, max_steps: 300, batch_size: 64, braking_repeats: 3, lr: 5.0e-4}
recovery: {<<: *refining, max_steps: 1000, lr: 1.0e-3}
