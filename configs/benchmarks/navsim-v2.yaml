# The locations are examples.
navsim-v2:
  kind: navsim-v2
  version: 359c7f7
  simulator:
    python: /opt/navsim-v2/env/bin/python
    root: /opt/navsim-v2
    image: registry.example.com/navsim:359c7f7
    cpus: 2
    memory_gb: 32
  split: navhard_two_stage
  data: /data/openscene
  maps: /data/nuplan/maps
  metric_cache: /data/navsim-v2/metric_cache
  # A copy of the devkit's train_test_split/navhard_two_stage.yaml.
  scene_list: /data/navsim-v2/navhard_two_stage.yaml
  expected_scenes: 5912  # 450 recorded, 5,462 rendered
  cameras: {front: cam_f0, front_left: cam_l0, front_right: cam_r0, rear: cam_b0}
  shards: 4
  team: {name: "", authors: "", email: "", institution: "", country: ""}
