"""As much of Hydra as the adapter uses."""

import json
import sys
from pathlib import Path

options = {key: value.strip("'") for key, value in (word.split("=", 1) for word in sys.argv[1:])}
(out := Path(options["output_dir"])).mkdir()


def group(name):
    return json.loads(Path(options["--config-dir"], name, f"{options[name]}.yaml").read_text())
