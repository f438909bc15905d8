# @package _global_
defaults:
  - /preset/pilot/demo@_here_
