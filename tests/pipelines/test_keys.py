"""Which steps an edit of the code reaches."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import SMOKE

import roadworks
from roadworks.store.code import code_identity, shapes_results
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.recipes import build_graph

SCORING = ["evaluate-sim-closed-loop", "evaluate-open-loop", "report"]
# One process imports each set afresh, since the libraries below take seconds to load.
IMPORTER = """
import ast, importlib, json, sys
found = []
for modules in json.loads(sys.argv[1]):
    ours = lambda: [name for name in sys.modules if name.partition(".")[0] == "roadworks"]
    for name in ours():
        del sys.modules[name]
    for module in modules:
        importlib.import_module(module)
    # A package that holds only a docstring has no code to hash.
    empty = lambda file: len(ast.parse(open(file).read()).body) <= 1 and "__init__" in file
    found.append([name for name in ours() if not empty(sys.modules[name].__file__)])
print(json.dumps(found))
"""


def test_a_key_covers_every_module_that_its_step_really_imports():
    graphs = [
        build_graph(compose_config(overrides))
        for overrides in (["promote.enabled=true"], ["profile=full"], ["recipe=pilot"])
    ]
    tasks = [step.task for graph in graphs for step in graph.steps.values()]
    declared = sorted({(task.component, *task.modules) for task in tasks})
    printed = subprocess.check_output([sys.executable, "-c", IMPORTER, json.dumps(declared)])
    for modules, imported in zip(declared, json.loads(printed), strict=True):
        hashed = code_identity(modules).keys()
        assert {name for name in imported if shapes_results(name)} <= hashed, modules[0]


@pytest.mark.parametrize(
    ("file", "addition", "rerun"),
    [
        ("reporting/report.py", "EDITED = True", ["report"]),
        ("reporting/templates/report.css", "p { color: red }", ["report"]),
        ("policies/transfuser/planner.py", "EDITED = True", ["midtrain", "posttrain", *SCORING]),
        ("policies/transfuser/encoder.py", "# Only a comment.", []),
        ("store/artifacts.py", "EDITED = True", []),
    ],
)
def test_an_edit_reruns_only_what_it_can_change(home, tmp_path, file, addition, rerun):
    copy = shutil.copytree(Path(roadworks.__file__).parent, tmp_path / "edited/roadworks")
    with (copy / file).open("a") as source:
        source.write(f"\n{addition}\n")
    home.import_from(copy.parent)
    plan = home.json("plan", *SMOKE)["steps"]
    assert [step["name"] for step in plan if not step["reused"]] == rerun


def test_the_command_line_imports_no_heavy_library():
    heavy = {"torch", "mlflow", "kfp", "hera", "pandas", "py123d", "cv2", "boto3", "kubernetes"}
    script = "import sys, roadworks_pipelines.cli.main; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
