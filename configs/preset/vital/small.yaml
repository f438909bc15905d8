# @package _global_
# The demo's networks, trained for longer.
defaults:
  - /preset/vital/demo@_here_

planner: {max_steps: 4500}
hard_scenes: {logs: 1000}
