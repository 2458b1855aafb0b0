"""The npm package: it matches the schema, and works once it is packed and installed."""

import json
import re
import shutil
import subprocess

import pytest

from tests.clients.js.node_runner import PACKAGE
from tests.helpers.external_tools import NODE_MODULES, ROOT, TSC, find_node, find_program

CAST_STATEMENT = (
    'const { summary } = await new Client("http://localhost:8000")'
    '.resolveCast({ caster: { die: "D8" }, cost: 3 });'
)


def run_command(*command, cwd=PACKAGE):
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.slow
def test_generated_files_match_schema(tmp_path):
    check_command = [find_node(), "scripts/generate.js", "--check"]
    run_command(*check_command)
    schema = (ROOT / "schema.graphql").read_text("utf-8")
    extended_schema = tmp_path / "later.graphql"
    extended_schema.write_text(schema + "extend type Query { luck: Int }", "utf-8")
    with pytest.raises(AssertionError, match=r"src/schema\.js is out of date"):
        run_command(*check_command, "--schema", extended_schema)


def test_lock_file_names_no_registry():
    packages = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert [
        name for name, package in packages.items() if "://" in package.get("resolved", "")
    ] == []


def test_server_serves_package_modules(server):
    for module in (PACKAGE / "src").iterdir():
        assert server.http.get(f"/static/client/{module.name}").content == module.read_bytes()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """A project outside the checkout, with the `npm pack` tarball of a clean copy installed."""
    find_node()
    npm, directory = find_program("npm"), tmp_path_factory.mktemp("npm")
    clone, app = directory / "clone", directory / "app"
    ignore_generated = shutil.ignore_patterns("node_modules", "types")
    package = shutil.copytree(PACKAGE, clone / "clients/js", ignore=ignore_generated)
    (package / "node_modules").symlink_to(NODE_MODULES)
    run_command(npm, "pack", "--silent", "--pack-destination", directory, cwd=package)
    shutil.rmtree(clone)

    app.mkdir()
    (app / "package.json").write_text('{"type": "module"}')
    run_command(npm, "install", "--offline", "--no-audit", *directory.glob("*.tgz"), cwd=app)
    return app


def run_script(script, app, server):
    (app / "main.js").write_text(script.replace("http://localhost:8000", server.url), "utf-8")
    return run_command(find_node(), "main.js", cwd=app)


@pytest.mark.slow
def test_installed_package_runs_doc_examples(app, server):
    script = f'import {{ Client }} from "rollproof-client"; {CAST_STATEMENT} console.log(summary);'
    assert "pays 3 PP" in run_script(script, app, server)
    for subpath, name in (("verify", "verifyLog"), ("parts", "claimsOf")):
        script = (
            f'import {{ {name} }} from "rollproof-client/{subpath}"; console.log(typeof {name});'
        )
        assert run_script(script, app, server) == "function\n"

    shutil.copy(PACKAGE / "test/type-usage.mts", app)
    flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"]
    run_command(find_node(), TSC, *flags, "type-usage.mts", cwd=app)

    for name in ("@apollo", "@urql"):
        (app / "node_modules" / name).symlink_to(NODE_MODULES / name)
    outputs = {
        page: run_script("\n".join(extract_js_blocks(page)), app, server)
        for page in (
            "docs/tutorials/a-first-roll.md",
            "clients/js/README.md",
            "docs/how-to/javascript-client.md",
        )
    }
    for expected in ("could not pick the dice", "COST_TOO_HIGH", "3 mira pays 2 PP", "valid: true"):
        assert expected in outputs["docs/how-to/javascript-client.md"]


def extract_js_blocks(page):
    return re.findall(r"```js\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
