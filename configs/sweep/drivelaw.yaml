# For recipe=drivelaw. These three each train a planner, for as many steps as the baseline's.
step-10:
  - model.planner.denoising_step=10
step-5:
  - model.planner.denoising_step=5
no-video:
  - motion=null
  - detail=null

# The baseline adds noise where the video has edges. These two only generate the clips again.
no-reinjection:
  - reinjection.where=none
global-reinjection:
  - reinjection.where=global
