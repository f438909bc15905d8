"""The steps of an official benchmark. They need no GPU: the simulator runs outside them."""
