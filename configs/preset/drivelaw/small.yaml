# @package _global_
# The demo with a longer planning stage. The video benchmark downloads its feature network.
defaults:
  - /preset/drivelaw/demo@_here_

planning: {max_steps: 2500}
video_benchmark: {features: resnet18.a1_in1k}
