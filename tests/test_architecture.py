"""The structure that CONTRIBUTING.md describes. import-linter checks the layers; these check the rest."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import grimp

PROJECT = Path(__file__).parent.parent
FOLDERS = ("domain", "projections", "adapters", "skilltrail/service")
SOURCE = {
    path.relative_to(PROJECT).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in (
        *PROJECT.glob("skilltrail/*.py"),
        *(it for top in FOLDERS for it in (PROJECT / top).rglob("*.py")),
    )
}


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("skilltrail", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(SOURCE)


def test_no_adapter_reaches_behind_the_facade():
    reaching = [
        path
        for path, module in SOURCE.items()
        for node in ast.walk(module)
        if path.startswith("adapters/") and isinstance(node, ast.Attribute) and node.attr == "_library"
    ]
    assert reaching == []


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Python 3.11.2, which Debian 12 has, keeps what a failed repeat of a plain group had matched."""
    repeated = re.compile(r"\(\?:(?:[^()\n]|\([^()\n]*\))*\)(?:[*+?]|\{+[\d,]+\}+)\+")
    assert [it for path in SOURCE for it in repeated.findall((PROJECT / path).read_text("utf-8"))] == []


def test_each_class_has_a_name_of_its_own():
    names = Counter(
        node.name for module in SOURCE.values() for node in module.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_each_public_class_and_function_says_what_it_is():
    silent = [
        f"{path}: {node.name}"
        for path, module in SOURCE.items()
        for node in module.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        if not node.name.startswith("_") and not ast.get_docstring(node)
    ]
    assert silent == []
