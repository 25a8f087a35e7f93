"""Headless Chromium, with its console and its network requests on record."""

import json
import os
import pathlib
import shutil

import pytest


def open_browser(width=1400, height=1000):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update", "--disable-sync",
                 f"--window-size={width},{height}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)


def load(browser, path):
    """Opens a report, and returns the milliseconds until it was shown."""
    browser.get_log("performance")
    browser.get(pathlib.Path(path).resolve().as_uri())
    shown_ms = browser.execute_async_script("""
        const done = arguments[0];
        (function poll() {
          const [mark] = performance.getEntriesByName("shown");
          if (mark || performance.now() > 20000) done(mark?.startTime);
          else setTimeout(poll, 10);
        })();""")
    assert shown_ms, browser.get_log("browser")
    settle(browser)
    return shown_ms


def settle(browser):
    """Waits until what was asked for has been drawn."""
    browser.execute_async_script(
        "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")


def requests(browser):
    """The addresses asked for since the last call."""
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    return [event["params"]["request"]["url"] for event in events
            if event["method"] == "Network.requestWillBeSent"]
