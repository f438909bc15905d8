# The recipe puts an L1 loss on the clean plan, and plans once from zero noise.
velocity-mse:
  - model.planner.flow_loss=velocity_mse
half-temperature:
  - model.planner.temperature=0.5
full-temperature:
  - model.planner.temperature=1
mean-of-16:
  - model.planner.temperature=1
  - model.planner.samples=16
