"""`roadworks bench`: each part against its baseline, in one run."""
