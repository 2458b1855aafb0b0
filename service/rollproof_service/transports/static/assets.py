"""Serves the web pages and their static files from memory, with Content Security Policies."""

import gzip
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path, PurePath
from typing import Self

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

_RELATIVE_IMPORT = re.compile(
    r'^(?:import|export) (\{[^}]*\}) from "\./(\w+\.js)";\n', re.MULTILINE
)
_VENDORED_IMPORT = re.compile(r'^import \* as (\w+) from "\./vendor/.*$', re.MULTILINE)


def bundle_modules(directory: Path) -> bytes:
    """Return `directory`/index.js and its imports as one ES module.

    Installation therefore needs neither a bundler nor Node. This requires top-level names to be
    unique among the modules. Vendored modules are omitted, and their imports become null.
    """
    bodies: dict[str, str] = {}

    def add_imported_modules(text: str) -> None:
        for _, name in _RELATIVE_IMPORT.findall(text):
            if name not in bodies:
                add_imported_modules(module := (directory / name).read_text("utf-8"))
                module = _VENDORED_IMPORT.sub(r"const \1 = null;", module)
                bodies[name] = re.sub(
                    "^export ", "", _RELATIVE_IMPORT.sub("", module), flags=re.MULTILINE
                )

    add_imported_modules(index := (directory / "index.js").read_text("utf-8"))
    return "\n".join([_RELATIVE_IMPORT.sub(r"export \1;\n", index), *bodies.values()]).encode()


_PACKAGE = Path(__file__).parents[2]
_REPOSITORY = _PACKAGE.parents[1]
# A wheel contains its own copy of these directories.
WEB, CLIENT = (
    (_PACKAGE / "web", _PACKAGE / "js")
    if (_PACKAGE / "web").is_dir()
    else (_REPOSITORY / "web", _REPOSITORY / "clients/js")
)

# On Windows, `mimetypes` may report a script as text/plain, which browsers do not run.
MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
IMMUTABLE_CACHE_CONTROL = "public, max-age=31536000, immutable"

_ACCEPTS_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)
_BUNDLE_URL = re.compile(r'(?<=")vendor/[^"]+')


@dataclass(frozen=True)
class StaticFile:
    """A gzipped file in memory. `version` is a hash of its content."""

    gzipped: bytes
    media_type: str
    version: str

    @classmethod
    def from_content(cls, name: str, content: bytes) -> Self:
        """Return the file `name` with `content`, which is already gzipped if `name` ends in .gz."""
        gzipped = content if name.endswith(".gz") else gzip.compress(content, mtime=0)
        media_type = MEDIA_TYPES.get(PurePath(name.removesuffix(".gz")).suffix, "text/plain")
        return cls(gzipped, media_type, sha256(content).hexdigest()[:16])

    def build_response(self, request: Request, extra_headers: Mapping[str, str]) -> Response:
        """Return the response to `request`, with `extra_headers`.

        It is cached as immutable if the URL's query is this version, and otherwise revalidated by
        ETag.
        """
        headers = {
            "cache-control": IMMUTABLE_CACHE_CONTROL
            if request.url.query == self.version
            else "no-cache",
            "etag": f'W/"{self.version}"',
            "vary": "Accept-Encoding",
            "x-content-type-options": "nosniff",
            **extra_headers,
        }
        if self.version in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        if _ACCEPTS_GZIP.search(request.headers.get("accept-encoding", "")):
            headers["content-encoding"] = "gzip"
            return Response(self.gzipped, headers=headers, media_type=self.media_type)
        return Response(gzip.decompress(self.gzipped), headers=headers, media_type=self.media_type)


@cache
def load_assets() -> Mapping[str, StaticFile]:
    """Return every static file by its URL path. No request's path reaches the file system."""
    directories = {
        f"static/{name}": WEB / name for name in ("table", "checker", "explorers", "shared")
    }
    directories |= {"static/client": CLIENT / "src", "static/verify": CLIENT / "verify"}
    files = {
        f"{url}/{path.relative_to(directory).as_posix()}".removesuffix(
            ".gz"
        ): StaticFile.from_content(path.name, path.read_bytes())
        for url, directory in {**directories, "vendor": WEB / "vendor"}.items()
        for path in directory.rglob("*")
        if path.is_file()
    }
    return files | {
        "static/rollproof-verify.js": StaticFile.from_content(
            "verify.js", bundle_modules(CLIENT / "verify")
        )
    }


@cache
def render_page(name: str, path: str) -> StaticFile:
    """Return the page `name`, served at `path`, with its masthead and versioned bundle URLs."""
    link = f'<a href=".{path}"'
    masthead = _read_html("masthead").replace(link, f'{link} aria-current="page"')
    html = _read_html(name).replace("<!-- masthead -->", masthead)
    html = _BUNDLE_URL.sub(lambda url: f"{url[0]}?{load_assets()[url[0]].version}", html)
    return StaticFile.from_content(f"{name}.html", html.encode())


def _read_html(name: str) -> str:
    return (WEB / "pages" / f"{name}.html").read_text("utf-8")


_SAME_ORIGIN_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# With Trusted Types required and no policy, the browser never parses a string as markup.
_STRICT_POLICY = (
    f"{_SAME_ORIGIN_POLICY}; style-src 'self'; img-src 'self';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)
# GraphiQL and Swagger UI use inline styles and data: URLs for icons.
_EXPLORER_POLICY = f"{_SAME_ORIGIN_POLICY}; style-src 'self' 'unsafe-inline'; img-src 'self' data:"


def _build_page_route(path: str, name: str, policy: str) -> Route:
    headers = {
        "content-security-policy": policy,
        "referrer-policy": "no-referrer",
        "vary": "Accept, Accept-Encoding",  # /graphql is a page only if Accept prefers HTML.
    }

    def serve_page(request: Request) -> Response:
        return render_page(name, path).build_response(request, headers)

    return Route(path, serve_page, name=name)


def _build_asset_route(directory: str) -> Route:
    def serve_asset(request: Request) -> Response:
        if file := load_assets().get(f"{directory}/{request.path_params['name']}"):
            return file.build_response(request, {})
        raise HTTPException(404)

    return Route(f"/{directory}/{{name:path}}", serve_asset, name=directory)


ROUTES: list[BaseRoute] = [
    _build_page_route("/", "table", _STRICT_POLICY),
    _build_page_route("/verify", "checker", _STRICT_POLICY),
    _build_page_route("/graphql", "graphiql", _EXPLORER_POLICY),
    _build_page_route("/docs", "reference", _EXPLORER_POLICY),
    _build_asset_route("static"),
    _build_asset_route("vendor"),
]
