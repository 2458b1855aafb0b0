"""Fetch the pinned builds of GraphiQL and Swagger UI, and their licences, into web/vendor/.

To upgrade, change a version below, run `python -m scripts.refresh_bundles`, and run the tests.
"""

import gzip
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

VENDOR = Path(__file__).parents[1] / "web" / "vendor"

GRAPHIQL = "4.1.2"
REACT = "18.3.1"  # The last release with a build that a script tag can load.
GRAPHQL_WS = "6.5.0"
SWAGGER_UI = "5.36.0"

BUILDS = {
    f"graphiql@{GRAPHIQL}": ["graphiql.min.js", "graphiql.min.css", "LICENSE"],
    f"react@{REACT}": ["umd/react.production.min.js", "LICENSE"],
    f"react-dom@{REACT}": ["umd/react-dom.production.min.js", "LICENSE"],
    f"graphql-ws@{GRAPHQL_WS}": ["umd/graphql-ws.min.js", "LICENSE.md"],
    f"swagger-ui-dist@{SWAGGER_UI}": [
        "swagger-ui-bundle.js",
        "swagger-ui.css",
        "swagger-ui-bundle.js.LICENSE.txt",
        "LICENSE",
        "NOTICE",
    ],
}
# swagger-ui-dist does not declare the dependencies that it bundles, but swagger-ui does.
SOURCES = [*BUILDS, f"swagger-ui@{SWAGGER_UI}"]

FONT = re.compile(rb"@font-face\s*\{[^}]*\}")
SOURCE_MAP = re.compile(rb"/[/*]# sourceMappingURL=\S+\s*\Z")
LICENCE_NAME = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)

README = """\
# Other people's code

`python -m scripts.refresh_bundles` writes this folder from these npm packages:

{packages}

Scripts and styles are gzipped, and have lost their links to source maps. GraphiQL's styles have
also lost their embedded fonts. Each package's licence is in its folder.
`DEPENDENCY-LICENSES.txt` has those of every package that they depend on, which is more than the
builds contain.
"""


def run_npm(directory: Path, *arguments: str) -> str:
    """Run npm with `arguments` in `directory`, and return its output. Raise if it fails."""
    command = [shutil.which("npm") or "npm", *arguments, "--ignore-scripts"]
    return subprocess.run(
        command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def unpack_package(package: str, members: list[str], work_directory: Path, vendor: Path) -> None:
    """Download `package` into `work_directory`, and copy its `members` under `vendor`."""
    tarball = work_directory / run_npm(work_directory, "pack", package, "--silent").strip()
    directory = vendor / package.rpartition("@")[0]
    directory.mkdir(parents=True)
    with tarfile.open(tarball) as archive:
        for member in members:
            file = archive.extractfile(f"package/{member}")
            assert file, f"{member} is not a file of {package}"
            name, content = Path(member).name, file.read()
            if name.endswith((".js", ".css")):
                content = FONT.sub(b"", content) if name.endswith(".css") else content
                name, content = f"{name}.gz", gzip.compress(SOURCE_MAP.sub(b"", content), mtime=0)
            (directory / name).write_bytes(content)


def collect_dependency_licences(work_directory: Path) -> str:
    """Install `SOURCES` in `work_directory`, and return each licence with its packages' names."""
    (work_directory / "package.json").write_text("{}")
    run_npm(work_directory, "install", "--omit=optional", "--no-audit", "--no-fund", *SOURCES)
    packages_by_licence = defaultdict[str, set[str]](set)
    for line in run_npm(
        work_directory, "ls", "--all", "--omit=optional", "--parseable"
    ).splitlines()[1:]:
        directory = Path(line)
        manifest = json.loads((directory / "package.json").read_text("utf-8"))
        paths = [*directory.iterdir(), *directory.glob("LICENSES/*")]
        files = [path for path in paths if path.is_file() and _is_licence_file(path)]
        terms = json.dumps(manifest.get("license") or manifest.get("licenses"))
        declared = f"No licence file. Its package.json declares {terms}."
        for text in [path.read_text("utf-8").strip() for path in files] or [declared]:
            packages_by_licence[text].add(manifest["name"])
    sections = sorted(
        ("\n".join(sorted(names)), text) for text, names in packages_by_licence.items()
    )
    return "".join(f"{'=' * 80}\n{names}\n{'-' * 80}\n{text}\n\n" for names, text in sections)


def _is_licence_file(path: Path) -> bool:
    return bool(LICENCE_NAME.match(path.name) or LICENCE_NAME.match(path.parent.name))


def main() -> None:
    """Replace web/vendor/, once every download has succeeded."""
    with tempfile.TemporaryDirectory() as temporary:
        work_directory = Path(temporary)
        new_vendor = work_directory / "vendor"
        for package, members in BUILDS.items():
            unpack_package(package, members, work_directory, new_vendor)
        (new_vendor / "DEPENDENCY-LICENSES.txt").write_text(
            collect_dependency_licences(work_directory), "utf-8"
        )
        package_list = "\n".join(f"- {package}" for package in BUILDS)
        (new_vendor / "README.md").write_text(README.format(packages=package_list))
        shutil.rmtree(VENDOR, ignore_errors=True)
        shutil.move(new_vendor, VENDOR)


if __name__ == "__main__":
    main()
