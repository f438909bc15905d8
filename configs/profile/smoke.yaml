# @package _global_
# Every step, with no quality: for tests.
defaults:
  - override /preset: ${recipe}/smoke

profile: smoke
world: {train_scenes: 6, val_scenes: 2, test_scenes: 4}
resources:
  train: {cpus: 1}
