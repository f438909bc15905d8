# The locations and the first image are examples. See docs/alpasim.md.
alpasim-physical-ai:
  kind: alpasim-physical-ai
  version: e121e59
  simulator:
    python: /repo/.venv/bin/python
    root: /repo
    image: alpasim-base:0.89.0
    gpus: 1  # for physics
  renderer:
    python: /app/internal/scripts/pycena/runtime/pycena_nrm_full
    root: /app
    image: nvcr.io/nvidia/nre/nre-ga:26.04
    memory_gb: 48
    gpus: 1
  data: /data/alpasim/nurec
  ego_hoods: /data/alpasim/ego-hoods
  scene_list: /data/alpasim/sim_suites_curated.csv
  suite: nurec_curated_val
  expected_scenes: 441
  cameras:
    front: camera_front_wide_120fov
    front_left: camera_cross_left_120fov
    front_right: camera_cross_right_120fov
  harmonizer: true
  shards: 16
