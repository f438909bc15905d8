import importlib
import itertools
import os
import sys

import numpy as np
import pytest

from roadworks.errors import UsageError
from roadworks.store.code import code_identity
from roadworks.store.identity import Identity, changed_fields

MODEL = '''
"""A model."""
import json
from . import layers

def speed(x):
    """In m/s."""
    return layers.scale(x, 2)  # twice
'''
_seconds = itertools.count(1)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file of the plug-in package `acme`."""

    def write(name, text):
        (path := tmp_path / "acme" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (0, next(_seconds)))  # a test edits faster than the disk's clock ticks
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    write("__init__.py", "")
    write("model.py", MODEL)
    write("layers.py", "def scale(x, by):\n    import numpy\n    return x * by\n")
    write("unused.py", "")
    return write


def model():
    return code_identity(["acme.model"])


def test_comments_docstrings_and_layout_do_not_count(write):
    before = model()
    plain = "import json\nfrom . import (layers,)\ndef speed(x):\n\treturn layers.scale(\nx, 2,\n)"
    write("model.py", plain)
    assert model() == before


@pytest.mark.parametrize(
    ("name", "text", "changed"),
    [
        ("model.py", MODEL.replace("x, 2", "x, 3"), ["acme.model"]),
        ("layers.py", "import numpy\nscale = pow", ["acme.layers"]),
        ("__init__.py", "DEBUG = True", ["acme"]),
        ("unused.py", "DEBUG = True", []),
    ],
)
def test_a_change_counts_where_it_is_imported(write, name, text, changed):
    before = model()
    write(name, text)
    assert list(changed_fields(before, model())) == changed


def test_a_modules_templates_count(write):
    write("templates/model.html", "<p>")
    before = model()
    write("templates/unused.html", "<p>")
    assert model() == before
    write("templates/model.html", "<b>")
    assert list(changed_fields(before, model())) == ["acme.model"]


def test_a_plug_in_is_read_without_being_run(write):
    write("__init__.py", "raise SystemExit")
    identity = model()
    assert set(identity) == {"acme", "acme.model", "acme.layers", "numpy"}
    assert identity["numpy"] == ".".join(np.__version__.split(".")[:2])
    assert "acme" not in sys.modules


def test_our_plumbing_and_config_classes_stay_out_but_a_plug_ins_config_counts(write):
    write("config.py", "")
    imports = ["roadworks.scene.geometry", "roadworks.scene.config", "roadworks.store.artifacts"]
    write("model.py", f"import acme.config, {', '.join(imports)}")
    assert [module in model() for module in imports] == [True, False, False]
    assert "acme.config" in model()


@pytest.mark.parametrize("module", ["acme.modle", "acne.model"])
def test_a_mistyped_module_is_named(write, module):
    with pytest.raises(UsageError, match=f"no module named {module}"):
        code_identity([module])


def test_a_key_covers_every_field_but_not_their_order():
    one = Identity(kind="k", config={"a": 1, "b": 2}, inputs={"x": "1"}, code={"m": "1"})
    assert one.model_copy(update={"config": {"b": 2, "a": 1}}).key == one.key
    changes = {"kind": "l", "config": {"a": 1}, "inputs": {"x": "2"}, "code": {"m": "2"}}
    for field, value in changes.items():
        assert one.model_copy(update={field: value}).key != one.key
