"""Nothing but `engine.merger` merges, and nothing but `rules.merge_decision` allows it."""

import ast

from tests.support import ROOT

SOURCE = ROOT / "src/pullwright"


def callers(is_wanted):
    trees = {path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text()) for path in SOURCE.rglob("*.py")}
    calls = ((path, node) for path, tree in trees.items() for node in ast.walk(tree) if isinstance(node, ast.Call))
    return {path for path, call in calls if is_wanted(call)}


def test_permits_are_made_in_one_place():
    assert callers(lambda call: ast.unparse(call.func) == "Permit") == {"rules/merge_decision.py"}


def test_the_forge_is_asked_to_merge_in_one_place():
    def is_forge_merge(call):
        return isinstance(call.func, ast.Attribute) and call.func.attr == "merge" and len(call.args) == 4

    assert callers(is_forge_merge) == {"engine/merger.py"}
