# @package _global_
pretrain: {min_route_m: 45}
base: {min_route_m: 80}
