"""The docs' Python passes mypy and pyright, and both report real type errors."""

import doctest
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.external_tools import ROOT, find_node

pytestmark = pytest.mark.slow

TYPE_USAGE = Path(__file__).with_name("type_usage.py")
# A page may define a class twice as it extends it, so redefinition errors are disabled.
PYRIGHT = ROOT / "node_modules/pyright/index.js"


def run_mypy(directory):
    options = ["--check-untyped-defs", "--disable-error-code=no-redef", "--output=json"]
    command = [sys.executable, "-m", "mypy", *options, "."]
    lines = subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout.split(
        "\n"
    )
    diagnostics = [json.loads(line) for line in lines if line]
    return [
        (diagnostic["file"], diagnostic["line"], diagnostic["message"])
        for diagnostic in diagnostics
        if diagnostic["severity"] == "error"
    ]


def run_pyright(directory):
    command = [find_node(), PYRIGHT, "--outputjson", "--pythonpath", sys.executable]
    report = json.loads(subprocess.run(command, cwd=directory, capture_output=True).stdout)
    return [
        (
            Path(diagnostic["file"]).name,
            diagnostic["range"]["start"]["line"] + 1,
            diagnostic["message"],
        )
        for diagnostic in report["generalDiagnostics"]
        if diagnostic["severity"] == "error" and diagnostic.get("rule") != "reportRedeclaration"
    ]


@pytest.mark.parametrize("checker", [run_mypy, run_pyright])
def test_type_checkers_report_only_marked_errors(checker, tmp_path):
    for page in [ROOT / "README.md", *ROOT.glob("docs/*/*.md")]:
        if blocks := re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            examples = doctest.DocTestParser().get_examples("\n".join(blocks))
            name = f"page_{page.stem.replace('-', '_')}.py"
            (tmp_path / name).write_text("".join(example.source for example in examples), "utf-8")
    manual = (ROOT / "docs/how-to/python-client.md").read_text("utf-8")
    (tmp_path / "manual.py").write_text(
        "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    )
    assert len([*tmp_path.iterdir()]) > 8
    (tmp_path / TYPE_USAGE.name).write_text(source := TYPE_USAGE.read_text())

    errors = checker(tmp_path)
    assert not (doc_errors := [error for error in errors if error[0] != TYPE_USAGE.name]), str(
        doc_errors
    )
    expected_lines = {
        line_number
        for line_number, line in enumerate(source.splitlines(), 1)
        if line.endswith("# error")
    }
    assert {line for _, line, _ in errors} == expected_lines, errors
