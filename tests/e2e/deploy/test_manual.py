"""The operator's guides name only settings, metrics and error codes that exist."""

import re

from rollproof import ErrorCode
from rollproof_service.settings import PREFIX, Settings
from tests.e2e.deploy.documented_steps import MANUAL, get_section
from tests.helpers.external_tools import ROOT

SETTINGS = {PREFIX + name.upper(): field for name, field in Settings.model_fields.items()}


def test_documented_settings_exist():
    files = [ROOT / "Dockerfile", *(ROOT / "deploy").rglob("*.yaml")]
    text = "\n".join(file.read_text("utf-8") for file in files)
    assert set(re.findall(r"ROLLPROOF_\w+", MANUAL + text)) <= SETTINGS.keys()


def test_alert_metrics_and_codes_exist(server):
    server.post_rest("roll-dice", input={"notation": "no dice"})
    served = set(re.findall(r"^rollproof_\w+", server.http.get("/metrics").text, re.M))
    alerts = get_section("Metrics and alerts") + (ROOT / "deploy/alerts.yaml").read_text("utf-8")
    assert set() < set(re.findall(r"rollproof_\w+", alerts)) <= served
    assert set() < set(re.findall(r'code="(\w+)"', alerts)) <= set(ErrorCode)
