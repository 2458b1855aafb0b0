"""Accessibility checks with axe-core."""

from tests.helpers.external_tools import ROOT, skip_or_fail

AXE_PATH = ROOT / "node_modules/axe-core/axe.min.js"
# Preloading copies style sheets into style tags, which the pages' CSP blocks.
RUN_AXE_SCRIPT = (
    "axe.run({ resultTypes: ['violations'], preload: false }).then((found) => found.violations)"
)


def find_serious_violations(page):
    """Return one description per serious or critical violation in `page`'s current DOM."""
    if not AXE_PATH.exists():
        skip_or_fail("`npm ci` to be run")
    # The pages' CSP blocks an injected script tag, but does not apply to `page.evaluate`.
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {AXE_PATH.read_text()} }}")
    return [
        f"{rule['id']} at {' '.join(node['target'])}: {' '.join(node['failureSummary'].split())}"
        for rule in page.evaluate(RUN_AXE_SCRIPT)
        for node in rule["nodes"]
        if node["impact"] in ("serious", "critical")
    ]
