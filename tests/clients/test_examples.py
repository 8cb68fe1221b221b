import runpy
import sys

from playwright.async_api import expect

from tests.support.browser import ROOT, visit
from tests.support.loopback import serve_on_loopback
from tests.support.programs import output_of
from tests.support.provider import CHAT_MODEL
from tests.support.tokens import allow

EXAMPLES = ROOT / "examples"
expect.set_options(timeout=30_000)


async def test_the_chat_bot_remembers_its_own_user_after_a_restart(server, acme, provider):
    async def chat(user, typed):
        where = {"GRAPHQL_URL": f"{server.url}/graphql", "MODEL_URL": provider.compatible_url, "MODEL": CHAT_MODEL}
        return await output_of(
            sys.executable, EXAMPLES / "chatbot.py", user, typed=typed, CLIENT_KEY=acme.client.key, **where
        )

    await acme.client.add("bob", "Keeps wasps on the roof.")
    provider.reply("How nice.", "Bees.")

    await chat("ada", "I keep bees on the roof.\n")
    shown = await chat("ada", "What do I keep on the roof?\n\n")

    system, _ = provider.chats[-1]
    assert ("I keep bees" in system["content"], "wasps" in system["content"]) == (True, False)
    assert "Bees." in shown


async def test_the_page_chats_with_a_token_and_replaces_a_void_one(browser, server, acme, provider, monkeypatch):
    monkeypatch.setenv("GRAPHQL_URL", f"{server.url}/graphql")
    monkeypatch.setenv("CLIENT_KEY", acme.client.key)
    monkeypatch.setenv("NO_PROXY", "*")
    backend = runpy.run_path(str(EXAMPLES / "web" / "backend.py"))["app"]
    await provider.bind(acme)
    hold = provider.reply_slowly("Hello,", " <b>Ada</b>.")

    def on(port):
        backend.state.origin = f"http://127.0.0.1:{port}"
        return backend

    async with serve_on_loopback(on):
        await allow(acme, backend.state.origin)
        async with visit(browser, backend.state.origin) as seen:
            page, bubbles = seen.page, seen.page.get_by_role("log").locator("p")

            async def send(message):
                await page.get_by_label("Message").fill(message)
                await page.get_by_role("button", name="Send").click()

            await send("Hi.")
            await expect(bubbles).to_have_text(["Hi.", "Hello,"])
            hold.release()
            await expect(page.get_by_role("button", name="Send")).to_be_enabled()
            await expect(bubbles).to_have_text(["Hi.", "Hello, <b>Ada</b>."])
            await page.reload()
            await expect(bubbles).to_have_text(["Hi.", "Hello, <b>Ada</b>."])
            assert seen.problems == []

            await server.sql("UPDATE end_user_tokens SET expires_at = now() WHERE org_id = $1", acme.id)
            await send("Still there?")
            await expect(bubbles.last).to_have_text("Noted.")
            await seen.screenshot("example-page")

            assert sum(url.endswith("/token") for url in seen.urls) == 3
