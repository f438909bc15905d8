# @package _global_
defaults:
  - /preset/plugin/demo@_here_
