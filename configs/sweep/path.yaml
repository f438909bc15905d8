# The recipe's path is 32 m long. A longer one is published with more dropout.
path-64m:
  - labels.path_points=64
  - labels.path_step_m=1
path-64m-share-95:
  - labels.path_points=64
  - labels.path_step_m=1
  - model.navigation.share_without=0.95
