"""HTTP headers and caching of the pages and static files. These tests need no browser."""

import re

import pytest

from scripts.refresh_bundles import BUILDS

HTML_HEADERS = {"Accept": "text/html"}


@pytest.mark.parametrize("path", ["/", "/verify", "/graphql", "/docs"])
def test_csp_blocks_external_and_inline_scripts(server, path):
    response = server.http.get(path, headers=HTML_HEADERS)
    directives = dict(
        directive.split(" ", 1)
        for directive in response.headers["content-security-policy"].split("; ")
    )
    assert directives["default-src"] == "'none'"
    assert directives["script-src"] == directives["connect-src"] == "'self'"
    assert (directives["style-src"] == "'self'") == (path in ("/", "/verify"))
    assert f'<a href=".{path}" aria-current="page">' in response.text


def test_versioned_bundle_is_compressed_and_immutable(server):
    url = re.search(r"vendor/[^\"]*bundle\.js\?\w+", server.http.get("/docs").text)[0]
    compressed = server.http.get(url)
    uncompressed = server.http.get(url, headers={"Accept-Encoding": "gzip;q=0, identity"})
    assert compressed.content == uncompressed.content
    assert compressed.num_bytes_downloaded < uncompressed.num_bytes_downloaded / 3
    assert "immutable" in compressed.headers["cache-control"]
    assert server.http.get(url + "0").headers["cache-control"] == "no-cache"


def test_verifier_supports_cors_and_etag(server):
    url = "/static/rollproof-verify.js"
    response = server.http.get(url, headers={"Origin": "https://vtt.test"})
    assert response.headers["content-type"] == "text/javascript; charset=utf-8"
    assert response.headers["access-control-allow-origin"] == "*"
    revalidated = server.http.get(url, headers={"If-None-Match": response.headers["etag"]})
    assert (revalidated.status_code, revalidated.content) == (304, b"")


@pytest.mark.parametrize("path", ["/static/nothing.js", "/static/%2e%2e/routes.py", "/static/"])
def test_unknown_static_path_returns_404(server, path):
    assert server.http.get(path).status_code == 404


@pytest.mark.parametrize("package", BUILDS)
def test_bundle_has_pinned_version_and_licence(server, package):
    assert f"- {package}\n" in server.http.get("/vendor/README.md").text
    licence = next(name for name in BUILDS[package] if name.startswith("LICENSE"))
    assert "Copyright" in server.http.get(f"/vendor/{package.partition('@')[0]}/{licence}").text
