# @package _global_
defaults:
  - transfuser/demo
