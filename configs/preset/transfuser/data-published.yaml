# @package _global_
pretrain: {min_route_m: 45}
midtrain: {min_route_m: 80}
posttrain: {min_route_m: 80}
