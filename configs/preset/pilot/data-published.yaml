# @package _global_
pretrain: {min_route_m: 45}
midtrain: {min_route_m: 80}
base: {min_route_m: 80}
preference: {min_route_m: 80}
recovery: {min_route_m: 80}

data:
  sources:
    nurec: {train: [nurec_train], val: [nurec_other]}  # AlpaSim reports nurec_val, so no tuning there
