# @package _global_
# TransFuser for fewer FLOPs: no second backbone, Muon, and one short cycle that holds its rate.
defaults:
  - transfuser

recipe: transfuser_fast

model:
  encoder: {bev_backbone: null}

pretrain: &stage {passes: 16, optimiser: muon, cycles: [1], warm_up_share: 0.02, hold_share: 0.6}
midtrain: {<<: *stage, passes: 8}
posttrain: {<<: *stage, passes: 7}
