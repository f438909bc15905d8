defaults:
  - _self_
  - plain_driver  # driver.*, with no selector and no veto: see docs/driver-options.md
  - recipe: transfuser
  - preset: null  # the recipe's numbers for a profile, which chooses it
  - data: generated
  - optional preset@_global_: ${recipe}/data-${data}  # and for a data set
  - benchmarks: [sim-closed-loop, open-loop]  # benchmarks.NAME=null also leaves one out
  - profile: demo

recipe: ???
profile: ???
seeds: [0]
device: auto

store:
  uri: ${oc.env:ROADWORKS_STORE,null}
  scratch: null

tracking:
  enabled: true
  experiment: roadworks

controls: [expert, constant-velocity]

promote:  # see docs/nightly.md
  enabled: false
  model: driver-${profile}
  primary: sim-closed-loop
  min_logs: 10
  scene_list: first
  warm_start: false

cache:
  min_past_s: 1.0
  min_future_s: 1.0
  jpeg_quality: 95
  shards: 2

world:
  seed: 0
  train_scenes: 1000
  val_scenes: 40
  test_scenes: 120

resources:  # what a step of each kind asks for; a laptop gives it at most what it has
  generate: {cpus: 8, memory_gb: 8, gpus: 0, hours: 8}
  cache: {cpus: 1, memory_gb: 4, gpus: 0, hours: 8}
  train: {cpus: 4, memory_gb: 8, gpus: 0, hours: 8}
  evaluate: {cpus: 1, memory_gb: 4, gpus: 0, hours: 8}
  other: {cpus: 1, memory_gb: 4, gpus: 0, hours: 8}
