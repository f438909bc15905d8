"""Any driver as AlpaSim's `egodriver` service. AlpaSim's conventions end here."""
