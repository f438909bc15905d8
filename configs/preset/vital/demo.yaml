# @package _global_
defaults:
  - /preset/vital/small@_here_
