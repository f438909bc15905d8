"""The code that a result depends on: some modules, their imports, and libraries' versions."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path

from roadworks.errors import UsageError
from roadworks.store.hashing import hash_file, hash_json

NUMERICAL_LIBRARIES = {
    "av": "av",
    "cv2": "opencv-python",
    "diffusers": "diffusers",
    "numba": "numba",
    "numpy": "numpy",
    "pandas": "pandas",
    "py123d": "py123d",
    "scipy": "scipy",
    "shapely": "shapely",
    "timm": "timm",
    "torch": "torch",
    "transformers": "transformers",
}
# These move results around and cannot change them.
_PLUMBING = (
    "roadworks.store",
    "roadworks.tracking",
    "roadworks.errors",
    "roadworks.imports",
    "roadworks.settings",
)


def code_identity(modules: Iterable[str]) -> dict[str, str]:
    """A hash for each module and a minor version for each library. Nothing is imported."""
    waiting = list(modules)
    if missing := [module for module in waiting if _source(module) is None]:
        raise UsageError(f"There is no module named {missing[0]}.")
    packages = {"roadworks", *(_package(module) for module in waiting)}
    identity: dict[str, str] = {}
    while waiting:
        module = waiting.pop()
        package = _package(module)
        if package in NUMERICAL_LIBRARIES:
            identity[package] = _minor_version(package)
        is_new = package in packages and module not in identity and shapes_results(module)
        if is_new and (source := _source(module)):
            digest, imported = _read(module, source, source.stat().st_mtime_ns)
            templates = sorted(source.parent.glob(f"templates/{source.stem}.*"))
            identity[module] = hash_json([digest, *map(hash_file, templates)])[:12]
            waiting += [*imported, module.rpartition(".")[0]]
    return dict(sorted(identity.items()))


def shapes_results(module: str) -> bool:
    """Our `config.py` modules hold only values, which keys hash directly."""
    is_our_config = _package(module) == "roadworks" and module.endswith((".config", "_config"))
    return not is_our_config and not module.startswith(_PLUMBING)


def _package(module: str) -> str:
    return module.partition(".")[0]


@cache
def _minor_version(package: str) -> str:
    return ".".join(version(NUMERICAL_LIBRARIES[package]).split(".")[:2])


def _source(module: str) -> Path | None:
    package, *inside = module.split(".")
    spec = find_spec(package)
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        return Path(spec.origin) if spec.origin and not inside else None
    stems = [Path(folder, *inside) for folder in spec.submodule_search_locations]
    paths = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next((path for path in paths if path.is_file()), None)


@cache
def _read(module: str, source: Path, _modified_ns: int) -> tuple[str, tuple[str, ...]]:
    """A module's hash, blind to comments, docstrings and layout, and what it may import."""
    tree = _WithoutDocstrings().visit(ast.parse(source.read_bytes(), source))
    parent = module if source.name == "__init__.py" else module.rpartition(".")[0]
    return hash_json(ast.unparse(tree)), tuple(_imports(tree, parent))


def _imports(tree: ast.AST, parent: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), parent)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
