"""The official benchmarks: their makers' simulators, with our policy beside them."""
