sim-reactive:
  kind: sim-reactive
  warm_up_s: 1.0
  replan_s: 0.5
  shortest_scene_s: 4
  longest_scene_s: 20
  videos: 4
