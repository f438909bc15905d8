# LTX-Video 0.9.5, for DriveLaW and VITAL.
pretrained: Lightricks/LTX-Video-0.9.5
codec:
  channels: 128
  stride_px: 32
  stride_frames: 8
  options:
    patch_size: 4
    block_out_channels: [128, 256, 512, 1024, 2048]
    down_block_types: [&down LTXVideo095DownBlock3D, *down, *down, *down]
    downsample_type: [spatial, temporal, spatiotemporal, spatiotemporal]
    spatio_temporal_scaling: [true, true, true, true]
    layers_per_block: [4, 6, 6, 2, 2]
    decoder_block_out_channels: [256, 512, 1024]
    decoder_spatio_temporal_scaling: [true, true, true]
    decoder_layers_per_block: [5, 5, 5, 5]
    decoder_inject_noise: [false, false, false, false]
    upsample_residual: [true, true, true]
    upsample_factor: [2, 2, 2]
    timestep_conditioning: true
video:
  blocks: 28
  heads: 32
  head_width: 64
  prompt_width: 4096
  denoising_steps: 30
  time_shift: 3
  share_without_motion: 0.2
  recompute: true
