# Two scores, which are never averaged. The locations are examples.
odyssey-nonreactive: &odyssey
  kind: odyssey-nonreactive
  version: 8c4a902
  simulator:
    python: /opt/odyssey-runtime/envs/simulator/bin/python
    root: /opt/odyssey
    image: registry.example.com/odyssey:8c4a902
    cpus: 8
    memory_gb: 64
    gpus: 1
  fixer_python: /opt/odyssey-runtime/fixer/bin/python
  scene_list: /data/odyssey-scenes/scenes.csv
  maps: /data/nuplan/maps
  expected_scenes: 100
  camera: CAM_F0
  shards: 4

odyssey-reactive:
  <<: *odyssey
  kind: odyssey-reactive
