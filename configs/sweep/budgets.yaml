# Score against training time, for profile=small: each recipe at three budgets.
half:
  - pretrain.max_steps=200
  - midtrain.max_steps=1800
  - posttrain.max_steps=900
quarter:
  - pretrain.max_steps=100
  - midtrain.max_steps=900
  - posttrain.max_steps=450

fast:
  - recipe=transfuser_fast
fast-half:
  - recipe=transfuser_fast
  - pretrain.max_steps=150
  - midtrain.max_steps=1200
  - posttrain.max_steps=850
fast-quarter:
  - recipe=transfuser_fast
  - pretrain.max_steps=75
  - midtrain.max_steps=600
  - posttrain.max_steps=425
