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
fast-double:
  - recipe=transfuser_fast
  - pretrain.max_steps=600
  - midtrain.max_steps=4800
  - posttrain.max_steps=2000
fast-half:
  - recipe=transfuser_fast
  - pretrain.max_steps=150
  - midtrain.max_steps=1200
  - posttrain.max_steps=500
