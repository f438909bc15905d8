open-loop:
  kind: open-loop
  rate_hz: 1
  past_s: 1.0
  horizon_s: 4.0
