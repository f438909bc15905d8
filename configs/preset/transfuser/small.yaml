# @package _global_
defaults:
  - /preset/transfuser/demo@_here_
