sim-pdms:
  kind: sim-pdms
  rate_hz: 0.5
  past_s: 1.5
