# @package _global_
pretrain: {min_route_m: 45}
midtrain: {min_route_m: 80}
base: {min_route_m: 80}
preference: {min_route_m: 80}
recovery: {min_route_m: 80}
