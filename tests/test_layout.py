"""What keeps the source readable to a newcomer. import-linter holds the direction of imports."""

import ast
from collections import Counter

from tests.support import REPOSITORY

MODULES = {
    ".".join(path.relative_to(REPOSITORY / "exporter").with_suffix("").parts): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in (REPOSITORY / "exporter").rglob("*.py")
}
CLASSES = {
    (module, node.name): node
    for module, tree in MODULES.items()
    for node in tree.body
    if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
}


def test_a_class_that_another_module_imports_says_what_it_is_for():
    imported = {
        (node.module, alias.name)
        for tree in MODULES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    silent = [key for key, node in CLASSES.items() if not ast.get_docstring(node)]
    assert [key for key in silent if key in imported] == []


def test_no_two_classes_have_one_name():
    assert [name for name, count in Counter(name for _, name in CLASSES).items() if count > 1] == []
