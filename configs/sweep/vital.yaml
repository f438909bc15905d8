# For recipe=vital: what its actor, its action target and more Euler steps are worth.
no-actor:
  - actor=null
autoencoder:
  against: no-actor
  overrides:
    - model.action_target=autoencoder
raw:
  against: no-actor
  overrides:
    - model.action_target=raw
ten-steps:
  against: no-actor
  overrides:
    - actor=null
    - driver.euler_steps=10
