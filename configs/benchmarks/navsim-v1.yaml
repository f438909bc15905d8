# The locations are examples.
navsim-v1:
  kind: navsim-v1
  version: 3e8291b
  simulator:
    python: /opt/navsim-v1/env/bin/python
    root: /opt/navsim-v1
    image: registry.example.com/navsim:3e8291b
    cpus: 2
    memory_gb: 32
  split: navtest
  data: /data/openscene
  maps: /data/nuplan/maps
  metric_cache: /data/navsim-v1/metric_cache
  # A copy of the devkit's train_test_split/scene_filter/navtest.yaml.
  scene_list: /data/navsim-v1/navtest.yaml
  expected_scenes: 12146
  cameras: {front: cam_f0, front_left: cam_l0, front_right: cam_r0, rear: cam_b0}
  shards: 4
  team: {name: "", authors: "", email: "", institution: "", country: ""}
