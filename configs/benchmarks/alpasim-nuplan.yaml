# The locations and the image are examples. See docs/alpasim.md.
alpasim-nuplan:
  kind: alpasim-nuplan
  version: e121e59
  simulator:
    python: /repo/.venv/bin/python
    root: /repo
    image: alpasim-base:0.89.0
    gpus: 1  # for the renderer
  data: /data/alpasim/nuplan
  scene_list: /data/alpasim/navtest_full.yaml
  expected_scenes: 1485
  cameras: {front: CAM_F0, front_left: CAM_L0, front_right: CAM_R0, rear: CAM_B0}
  rollouts_at_once: 1
  shards: 16
