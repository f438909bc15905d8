sim-epdms:
  kind: sim-epdms
  rate_hz: 0.5
  past_s: 1.5
  reactive: false
