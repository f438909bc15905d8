# The locations are examples.
hugsim:
  kind: hugsim
  version: c18814c
  simulator:
    python: /opt/hugsim/.pixi/envs/default/bin/python
    root: /opt/hugsim
    image: registry.example.com/hugsim:c18814c
    cpus: 8
    memory_gb: 32
    gpus: 1
  data: /data/hugsim
  scene_list: ${.data}/HUGSIM/ss/scenarios/prechallenge345
  nuscenes: /data/nuscenes
  expected_scenes: 345
  cameras:
    front: CAM_FRONT
    front_left: CAM_FRONT_LEFT
    front_right: CAM_FRONT_RIGHT
    rear: CAM_BACK
  slots: ["0:1"]
  deterministic_tracker: false
  before_fixes: false
  shards: 4
