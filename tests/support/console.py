"""The console in real Chromium, signed in. A console error, a breach of its policy or an outside request fails."""

import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from playwright.async_api import Page, expect

from tests.support.browser import NODE_MODULES, screenshot
from tests.support.sessions import open_session

WIDE = {"width": 1280, "height": 900}
NARROW = {"width": 390, "height": 800}
_VIOLATIONS = """async () => (await axe.run({ preload: false, resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""
_SIGNED_OUT = re.compile(r"Failed to load resource.* 401")

expect.set_options(timeout=15_000)


@dataclass
class Console:
    page: Page
    url: str
    urls: list[str]
    """Of every request and every address that the page has had."""
    problems: list[str]
    expected: list[str] = field(default_factory=list)
    """Parts of the problems that the test brings about."""

    async def go(self, path):
        await self.page.goto(f"{self.url}/#/{path}")
        await self.settled()

    async def settled(self):
        await expect(self.page.locator("h1")).to_be_visible()
        await expect(self.page.locator(".skeleton, fw-view[aria-busy]")).to_have_count(0)

    @property
    def top(self):
        """The open dialog, or else the page's own content."""
        return self.page.locator("dialog[open], body:not(:has(dialog[open])) main").last

    async def press(self, name, role="button"):
        await self.top.get_by_role(role, name=name, exact=True).click()

    async def fill(self, label, value):
        await self.top.get_by_label(label, exact=True).fill(value)

    async def download(self, name):
        """Presses a button, and returns the file that the browser saves."""
        async with self.page.expect_download() as downloading:
            await self.press(name)
        return Path(await (await downloading.value).path())

    async def refuse(self, operation):
        """The next request that holds this text is told that it is over the rate limit."""
        answers = [{"errors": [{"message": "Wait a moment.", "extensions": {"code": "RATE_LIMITED"}}]}]

        async def answer(route):
            if answers and operation in (route.request.post_data or ""):
                await route.fulfill(status=429, json=answers.pop())
            else:
                await route.fallback()

        self.expected.append("status of 429")
        await self.page.route("**/graphql", answer)

    async def sees(self, *texts):
        for text in texts:
            await expect(self.page.locator("body")).to_contain_text(text)

    async def check(self, name, *, variants=False):
        """Runs axe, and may save a screenshot. With `variants`, in the dark and on a narrow screen too."""
        await self.settled()
        await self._check(name)
        if variants:
            await self.page.emulate_media(color_scheme="dark")
            await self._check(f"{name}-dark")
            await self.page.emulate_media(color_scheme="light")
            await self.page.set_viewport_size(NARROW)
            await self._check(f"{name}-narrow")
            await self.page.set_viewport_size(WIDE)

    async def _check(self, name):
        await screenshot(self.page, name, full_page=True)
        if not await self.page.evaluate("'axe' in window"):
            await self.page.evaluate((NODE_MODULES / "axe-core" / "axe.min.js").read_text())
        assert await self.page.evaluate(_VIOLATIONS) == []
        assert await self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "It scrolls sideways."


@asynccontextmanager
async def open_console(browser, server, member=None):
    """`member` is a client with a member's key. With none, nobody is signed in."""
    options = {"viewport": WIDE, "locale": "en-GB", "timezone_id": "UTC", "reduced_motion": "reduce"}
    async with await browser.new_context(**options) as context:
        context.set_default_timeout(15_000)
        if member:
            await context.add_cookies(
                [{"name": "forgetwell", "value": await open_session(server, member), "url": server.url}]
            )
        console = Console(await context.new_page(), server.url, [], [])

        def note(message):
            if message.type == "error" and not _SIGNED_OUT.match(message.text):
                console.problems.append(message.text)

        context.on("console", note)
        context.on("weberror", lambda error: console.problems.append(str(error.error)))
        context.on("request", lambda request: console.urls.append(request.url))
        console.page.on("framenavigated", lambda frame: console.urls.append(frame.url))
        yield console
        assert [each for each in console.problems if not any(part in each for part in console.expected)] == []
        assert [url for url in console.urls if not url.removeprefix("blob:").startswith(f"{server.url}/")] == []
