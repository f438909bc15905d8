# Two scores, which are never averaged. The locations are examples.
odyssey-nonreactive:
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
  gpu_indices: [0]
  expected_scenes: 100
  cameras: {front: CAM_F0, front_left: CAM_L0, front_right: CAM_R0, rear: CAM_B0}
  shards: 4

odyssey-reactive:
  kind: odyssey-reactive
  version: ${..odyssey-nonreactive.version}
  simulator: ${..odyssey-nonreactive.simulator}
  fixer_python: ${..odyssey-nonreactive.fixer_python}
  scene_list: ${..odyssey-nonreactive.scene_list}
  maps: ${..odyssey-nonreactive.maps}
  gpu_indices: ${..odyssey-nonreactive.gpu_indices}
  expected_scenes: ${..odyssey-nonreactive.expected_scenes}
  cameras: ${..odyssey-nonreactive.cameras}
  shards: ${..odyssey-nonreactive.shards}
