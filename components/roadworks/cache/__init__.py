"""One LMDB per log, and the loader that reads them."""
