# What the planner knows of its own motion. The recipe gives it the speed alone.
history-100ms:
  - model.ego.history_s=[0.1]
history-300ms:
  - model.ego.history_s=[0.1,0.2,0.3]
history-500ms:
  - model.ego.history_s=[0.1,0.2,0.3,0.4,0.5]
speed-dropout-25:
  - model.ego.speed_dropout=0.25
speed-dropout-50:
  - model.ego.speed_dropout=0.5
speed-dropout-75:
  - model.ego.speed_dropout=0.75
speed-dropout-100:
  - model.ego.speed_dropout=1
