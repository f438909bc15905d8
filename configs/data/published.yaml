# @package _global_
# The 1,800 hours of the published recipe, with its filters. The locations are examples.
data:
  root: /data
  missing_camera: skip
  never_train_on: [nuplan_test, nurec_val]
  sources:
    physical-ai:
      root: ${data.root}/physical-ai-av/123D
      train: [physical-ai-av_train, physical-ai-av_val, physical-ai-av_test]
      # Every clip that NuRec reconstructs, since AlpaSim scores those.
      exclude_file: ${data.root}/nurec/clips.txt
      rate_hz: 0.5
    nuplan:
      root: ${data.root}/nuplan/123D
      train: [nuplan_train, nuplan_val]
      eval: [nuplan_test]
      rate_hz: 5
      max_route_kink_deg: 45
    nurec:
      root: ${data.root}/nurec/123D
      train: [nurec_train, nurec_other]
      val: [nurec_val]
      rate_hz: 10

cache: {min_future_s: 6.4, shards: 32}
