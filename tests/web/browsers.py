"""Launchers for the system's Chromium and Firefox, with background network traffic disabled."""

import os

import pytest

from tests.helpers.external_tools import find_program

# A hostname other than localhost makes a loopback server an insecure origin, like a LAN server.
LAN_HOST = "table.test"
CHROMIUM_FLAGS = [
    "--disable-gpu",
    # Each of the next two flags reduces CPU time by about 10%.
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--host-resolver-rules=MAP {LAN_HOST} 127.0.0.1",
]
# Playwright's own preferences already turn off updates, telemetry and safe browsing.
FIREFOX_PREFERENCES = {
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.trr.mode": 5,  # No DNS over HTTPS.
    "network.proxy.type": 0,
    "network.dns.localDomains": LAN_HOST,
    "ui.prefersReducedMotion": 1,  # Playwright's option for this does not reach Firefox.
}

# Chromium's parameter is None so that these tests share the instance with Chromium-only tests.
in_both_browsers = pytest.mark.parametrize(
    "browser", [None, "firefox"], ids=["chromium", "firefox"], indirect=True
)


def is_firefox(browser):
    return browser.browser_type.name == "firefox"


def launch_chromium(playwright):
    """Launch the system's Chromium, preferring the headless shell."""
    # The headless shell uses less than half the CPU time per page.
    chromium = find_program(
        "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    )
    return playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


def launch_firefox(playwright):
    """Launch the system's Firefox over WebDriver BiDi instead of Playwright's patched build."""
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=find_program("firefox-esr", "firefox"),
        firefox_user_prefs=FIREFOX_PREFERENCES,
        # Without this, a released Firefox ignores services.settings.server.
        env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
    )
