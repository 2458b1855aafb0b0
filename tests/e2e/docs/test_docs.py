"""The docs' examples run, their links resolve, and their reference pages match the code."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import graphql
import pytest

import rollproof
from rollproof.core import limits as rule_limits
from rollproof_service import limits as service_limits
from rollproof_service.settings import PREFIX, Settings
from scripts import reference
from tests.helpers.external_tools import ROOT, find_program
from tests.helpers.graphql_documents import SCHEMA
from tests.helpers.servers import build_environment

PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in [
        ROOT / "README.md",
        ROOT / "CHANGELOG.md",
        *sorted(ROOT.glob("docs/*/*.md")),
        *ROOT.glob("examples/*/README.md"),
    ]
}
SHELL_BLOCK = re.compile(r"```bash\n(.*?)```(?:\n\n```(?:json|text)\n(.*?)```)?", re.DOTALL)


def parametrize_pages_containing(text):
    return pytest.mark.parametrize("page", [name for name in PAGES if text in PAGES[name]])


@parametrize_pages_containing("```pycon")
def test_python_examples(page):
    source = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGES[page], re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(source, {}, page, page, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


def test_library_docstring_example():
    assert doctest.testmod(rollproof)[:2] == (0, 3)


@pytest.mark.slow
@parametrize_pages_containing("```bash")
def test_shell_examples(page, server, tmp_path):
    blocks = SHELL_BLOCK.findall(PAGES[page])
    script = "echo @@@\n".join(commands for commands, _ in blocks)
    for name in ("curl", "jq", "sha256sum"):
        if name in script:
            find_program(name)
    script = script.replace("localhost:8000", f"127.0.0.1:{server.port}").replace("uv run ", "")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(
        [find_program("bash"), "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=build_environment(data_dir=tmp_path) | path,
        text=True,
    )
    for (_, expected), actual in zip(blocks, output.split("@@@\n"), strict=True):
        matches = doctest.OutputChecker().check_output(
            expected.strip(), actual.strip(), doctest.ELLIPSIS
        )
        assert matches, f"expected:\n{expected}\nactual:\n{actual}"


@parametrize_pages_containing("```graphql")
def test_graphql_examples(page):
    for document in re.findall(r"```graphql\n(.*?)```", PAGES[page], re.DOTALL):
        assert graphql.validate(SCHEMA, graphql.parse(document)) == []


@parametrize_pages_containing("](")
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_readme_lists_every_page():
    table = PAGES["README.md"].partition("## Docs")[2]
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in table] == []


def test_generated_pages_are_current():
    assert reference.render_files() == {
        path: path.read_text("utf-8") for path in reference.render_files()
    }


def test_reference_lists_every_name():
    names = {
        "limits": filter(str.isupper, vars(rule_limits) | vars(service_limits)),
        "settings": (PREFIX + name.upper() for name in Settings.model_fields),
        "errors": rollproof.ErrorCode,
    }
    for page, expected_names in names.items():
        assert [
            name for name in expected_names if f"`{name}`" not in PAGES[f"docs/reference/{page}.md"]
        ] == []
