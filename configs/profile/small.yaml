# @package _global_
# The demo's network with three seeds, for experiments on two cores.
defaults:
  - override /preset: ${recipe}/small

profile: small
seeds: [0, 1, 2]
