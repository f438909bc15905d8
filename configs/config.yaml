defaults:
  - _self_
  - recipe: transfuser
  - data: generated
  - profile: demo

recipe: ???
profile: ???
seeds: [0]
device: auto

store:
  uri: null
  scratch: null

tracking:
  enabled: true
  experiment: roadworks

controls: [expert, constant-velocity]
benchmarks:  # set one to null to leave it out
  sim-closed-loop:
    kind: sim-closed-loop
    warm_up_s: 1.0
    replan_s: 0.5
    shortest_scene_s: 4
    longest_scene_s: 20
    videos: 4
  open-loop:
    kind: open-loop
    rate_hz: 1
    past_s: 1.0
    horizon_s: 4.0

world:
  seed: 0
  train_scenes: 600
  val_scenes: 40
  test_scenes: 120

resources:  # what a step of each kind asks for; a laptop gives it at most what it has
  generate: {cpus: 8, memory_gb: 8, gpus: 0, hours: 8}
  cache: {cpus: 1, memory_gb: 4, gpus: 0, hours: 8}
  train: {cpus: 4, memory_gb: 8, gpus: 0, hours: 8}
  evaluate: {cpus: 1, memory_gb: 4, gpus: 0, hours: 8}
  other: {cpus: 1, memory_gb: 4, gpus: 0, hours: 8}
