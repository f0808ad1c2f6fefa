"""The rules of docs/architecture.md that import-linter cannot hold."""

import ast
import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "ccs"
NODES = [
    (path.relative_to(SOURCE).as_posix(), node)
    for path in sorted(SOURCE.rglob("*.py"))
    for node in ast.walk(ast.parse(path.read_bytes()))
]
SQL = re.compile(
    r"\b(SELECT\b.*\bFROM|(INSERT|REPLACE)\b.*\bINTO|UPDATE\b.*\bSET|DELETE FROM|WHERE|ORDER BY|PRAGMA"
    r"|(CREATE|ALTER|DROP) (TABLE|INDEX))\b",
    re.DOTALL,
)


def files_with(predicate):
    return {file for file, node in NODES if predicate(node)}


def packages_with(predicate):
    return {file.partition("/")[0] for file in files_with(predicate)}


def imported(node):
    """The top-level packages that a statement imports."""
    if isinstance(node, ast.Import):
        return {alias.name.partition(".")[0] for alias in node.names}
    return {node.module.partition(".")[0]} if isinstance(node, ast.ImportFrom) and not node.level else set()


def is_sql(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.search(node.value)


def opens_a_ledger(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "Ledger"


def test_only_the_store_holds_sql():
    assert packages_with(is_sql) == {"store"}


def test_only_the_store_imports_sqlite():
    assert packages_with(lambda node: "sqlite3" in imported(node)) == {"store"}


def test_no_private_module_of_python_is_imported():
    assert not {(file, name) for file, node in NODES for name in imported(node) if re.match("_[^_]", name)}


def test_only_the_context_opens_the_ledger():
    assert files_with(opens_a_ledger) == {"sessions/context.py"}
