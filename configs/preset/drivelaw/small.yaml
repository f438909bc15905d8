# @package _global_
# The demo's networks, trained for longer. The video benchmark downloads its feature network.
defaults:
  - /preset/drivelaw/demo@_here_

video_benchmark: {features: resnet18.a1_in1k}
