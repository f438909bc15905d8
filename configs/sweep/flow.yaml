# The recipe puts an L1 loss on the clean plan, and plans once from zero noise.
velocity-mse:
  - model.planner.flow_loss=velocity_mse
half-temperature:
  - driver.temperature=0.5
full-temperature:
  - driver.temperature=1
mean-of-16:
  - driver.temperature=1
  - driver.samples=16
