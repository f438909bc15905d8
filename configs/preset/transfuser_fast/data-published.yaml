# @package _global_
defaults:
  - /preset/transfuser/data-published@_here_
