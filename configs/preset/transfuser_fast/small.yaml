# @package _global_
defaults:
  - /preset/transfuser_fast/demo@_here_
