# The recipe sees one earlier frame, from 1 s ago.
no-past-frame:
  - observation.past_s=[]
two-past-frames:
  - observation.past_s=[1.0,0.5]
