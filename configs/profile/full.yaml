# @package _global_
# The recipe as published, for one node of 8 H100.
defaults:
  - override /preset: ${recipe}/full
  - override /data: published
  - override /benchmarks:
      - sim-closed-loop
      - open-loop
      - alpasim-physical-ai
      - alpasim-nuplan
      - odyssey
      - hugsim
      - navsim-v1
      - navsim-v2

profile: full
seeds: [0, 1, 2]

resources:
  cache: {cpus: 18, memory_gb: 64}
  train: {cpus: 144, memory_gb: 1000, gpus: 8, hours: 24}
  evaluate: {cpus: 16, memory_gb: 64, gpus: 1, hours: 24}
  other: {cpus: 8, memory_gb: 32}
