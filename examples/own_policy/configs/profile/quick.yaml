# @package _global_
defaults:
  - demo

profile: quick
world: {train_scenes: 200}
