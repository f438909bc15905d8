sim-reprojected:
  kind: sim-reprojected
  warm_up_s: 1.0
  replan_s: 0.5
  shortest_scene_s: 4
  longest_scene_s: 20
  videos: 4
  # Measured in docs/built-in-benchmarks.md.
  valid: {aside_m: 2, ahead_m: 5, behind_m: 1.5, turn_deg: 15, time_shift_s: 2}
