# @package _global_
# Trains its own autoencoder and video transformer, in minutes.
observation: {width_px: 96, height_px: 48, past_s: [1.0], target_distances_m: [30]}
labels:
  future_s: [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0]

model:
  pretrained: null
  codec:
    channels: 24
    stride_px: 16
    stride_frames: 2
    options:
      patch_size: 8
      block_out_channels: [16, 64]
      down_block_types: [LTXVideo095DownBlock3D]
      downsample_type: [spatiotemporal]
      spatio_temporal_scaling: [true]
      layers_per_block: [0, 0]
      decoder_block_out_channels: [48]
      decoder_spatio_temporal_scaling: [true]
      decoder_layers_per_block: [0, 1]
      decoder_inject_noise: [false, false]
      upsample_residual: [true]
      upsample_factor: [2]
      timestep_conditioning: false
  video:
    blocks: 2
    heads: 2
    head_width: 24
    prompt_width: 32
    denoising_steps: 10
    recompute: false
  planner:
    width: 32
    heads: 2
    future_latents: 1
    # A short training has to spend itself on what is driven: the first second, from pure noise.
    time_shift: 12
    temperature: 0
    flow_loss: clean_l1
    noise_draws: 2
    near_emphasis: 1

sizes:
  motion: {width_px: 64, height_px: 32}
  detail: {width_px: 96, height_px: 48}

motion: &stage
  passes: 20
  max_steps: 600
  batch_size: 16
  optimiser: muon
  lr: 6.0e-3
  weight_decay: 0.01
  clip_norm: 1.0
  cycles: [1]
  warm_up_share: 0.05
  hold_share: 0.3
  loss_weights: {}
  frozen_statistics: false
  min_route_m: 0
  braking_repeats: 1
  future_frames: 8
  validations: 3
  validation_samples: 128
  processes: 1
  workers: 0
  feature_cache_gb: 0.5
  compile: false
  cuda_graph: true
  save_every_s: 20
autoencoder:
  <<: *stage
  max_steps: 1200
  batch_size: 6
  future_frames: 4
  loss_weights: {divergence: 1.0e-4}
  new_modules: []
  frozen_modules: []
detail: {<<: *stage, max_steps: 1200, future_frames: 4}
planning:
  <<: *stage
  max_steps: 1500
  batch_size: 32
  lr: 4.0e-3
  braking_repeats: 4
  future_frames: 0
  validation_samples: 256

video_benchmark: {rate_hz: 0.25, past_s: 1.0, frames: 4, features: null}
