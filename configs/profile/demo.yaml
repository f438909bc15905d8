# @package _global_
# Learns to drive the generated world in minutes on two cores, with nothing to download.
defaults:
  - override /preset: ${recipe}/demo

profile: demo
