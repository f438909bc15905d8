# The four main ablations of "Driving Made Simple". Each variant takes one choice away.
two-stages:
  - two_stages=true

# The small profiles drop fewer target points than the published recipe.
dropout-75:
  - model.navigation.share_without=0.75
no-dropout:
  against: dropout-75
  overrides:
    - model.navigation.share_without=0

# The last two are published for the midtrained policy.
midtrained:
  - posttrain=null
regression:
  against: midtrained
  overrides:
    - posttrain=null
    - model.planner.method=regression
no-past-frame:
  against: midtrained
  overrides:
    - posttrain=null
    - observation.past_s=[]
