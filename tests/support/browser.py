"""Real Chromium, which can reach nothing but the server under test."""

import os
import shutil
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from playwright.async_api import Page, async_playwright

from app.api.graphiql import ASSETS, CDN

ROOT = Path(__file__).parents[2]
NODE_MODULES = ROOT / "node_modules"


@dataclass
class Visit:
    page: Page
    urls: list[str] = field(default_factory=list)
    """Of every request that the page made."""
    problems: list[str] = field(default_factory=list)
    """Uncaught exceptions and console errors, among them whatever the page's policy refused."""

    async def screenshot(self, name):
        await screenshot(self.page, name)


async def screenshot(page, name, **options):
    """For people to look at. No test reads one, so they are taken only on request."""
    if os.environ.get("TEST_SCREENSHOTS"):
        await page.evaluate("scrollTo(0, 0)")  # or what sticks to the window is drawn halfway down
        await page.screenshot(path=ROOT / "screenshots" / f"{name}.png", **options)


@asynccontextmanager
async def open_browser():
    """The Chromium on PATH, or else Playwright's own. The headless shell has no windows to draw, and is quicker."""
    assert NODE_MODULES.is_dir(), "The browser tests need what `make browser` installs."
    async with async_playwright() as playwright:
        arguments = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        async with await playwright.chromium.launch(executable_path=program, args=arguments) as browser:
            yield browser


@asynccontextmanager
async def visit(browser, url, *, cdn_suffix=b""):
    """Opens a page, and plays the CDN from `node_modules`, with `cdn_suffix` added to each file."""
    files = {asset.url(CDN): NODE_MODULES / asset.package / asset.file for asset in ASSETS}

    async def play_cdn(route):
        path = files[route.request.url]
        await route.fulfill(
            body=path.read_bytes() + cdn_suffix,
            content_type="text/css" if path.suffix == ".css" else "text/javascript",
            headers={"Access-Control-Allow-Origin": "*"},
        )

    async with await browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        await context.route(f"{CDN}/**", play_cdn)
        seen = Visit(await context.new_page())
        seen.page.on("request", lambda request: seen.urls.append(request.url))
        seen.page.on("pageerror", lambda error: seen.problems.append(str(error)))
        seen.page.on("console", lambda message: message.type == "error" and seen.problems.append(message.text))
        await seen.page.goto(url)
        yield seen
