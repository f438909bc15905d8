conv:
  - recipe=plugin
  - model.target=conv_planner:ConvPlanner
narrow:
  against: conv
  overrides:
    - recipe=plugin
    - model.target=conv_planner:ConvPlanner
    - +model.options.width=8
