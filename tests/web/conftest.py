import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

from skilltrail.adapters.web.app import review_app
from skilltrail.domain.actors import Actor
from tests.support import BODY
from tests.web.serving import in_a_thread
from tests.web.visitor import Visitor

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The address bar's pop-ups are web pages, which every new context would load beside the test's own.
POP_UPS = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI"]
# Chromium heeds only the last list of features to disable, so ours repeats Playwright's.
OFF_IN_PLAYWRIGHT = [
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "ThirdPartyStoragePartitioning",
]
CHROMIUM_OPTIONS = [*QUIET, f"--disable-features={','.join(POP_UPS + OFF_IN_PLAYWRIGHT)}"]

expect.set_options(timeout=20_000)


@pytest.fixture
def bot(repository):
    return repository.acting_as(Actor("agent:bot"))


@pytest.fixture
def proposal(repository, bot):
    """The id of an agent's patch of an approved skill."""
    repository.create("deploy", BODY, approve=True)
    return bot.patch("deploy", "30 seconds", "60 seconds", reason="Pods start slowly.").id


@pytest.fixture
def visitor_of(repository):
    """Makes visitors of one page, which has the given options."""
    apps = []

    def make(base_url="http://localhost:8747", **options):
        if not apps:
            apps.append(review_app(repository, repository.tokens.identify, **options))
        return Visitor(TestClient(apps[0], base_url), repository.tokens)

    yield make
    for app in apps:
        app.state.shared.wait()


@pytest.fixture
def reviewer(visitor_of):
    return visitor_of().sign_in("user:grace", "reviewer")


@pytest.fixture(scope="package")
def chromium():
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not program:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("There is no Chromium on PATH; install it, or name it in CHROMIUM.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_OPTIONS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """Signed in. The test fails on a script error, a breach of the content policy or a request elsewhere."""
    faults = []
    with in_a_thread() as server, chromium.new_context(base_url=server.address) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(server.address) or faults.append(request.url)
        )
        page.goto(server.link)
        yield page
    assert faults == []
