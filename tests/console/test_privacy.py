import json
import zipfile
from datetime import timedelta

import pytest
import time_machine
from playwright.async_api import expect

from app.core.models import now
from tests.support import graph
from tests.support.desk import change, register
from tests.support.members import hire

MARKUP = "🐝 <img src=x onerror=alert(1)> Pell Varrow keeps bees."


async def plant(org):
    await org.client.observe("pell-7", "I moved to Askholt in May.", "My locker code is ZX-41.")
    await org.client.observe("ines", "Lunch with Pell Varrow on Friday.", "He is bringing the honey.")
    await org.client.add("tavi", MARKUP, "Varrow owes me a book.", "Tavi dislikes celery.")
    await graph.create(org.client, "ines", "Pell Varrow", "Varrow", "pv@example.com")


async def assert_no_trace(console, *words):
    stored = await console.page.evaluate("JSON.stringify([{ ...localStorage }, { ...sessionStorage }, history.state])")
    kept = " ".join([*console.urls, stored, await console.page.title()]).lower()
    assert [word for word in words if word in kept] == []


async def test_an_officer_finds_a_person_erases_them_and_keeps_the_receipt(acme, console_of):
    await plant(acme)
    another, _ = await acme.new_client()
    await another.add("pell-7", "Someone else with that ref.")
    console = await console_of(await hire(acme, "Odile Marsh", mayErase=True))
    page = console.page

    await console.go("privacy/retention")
    await console.sees("You do not have the permission")
    await expect(page.get_by_role("link", name="Audit log")).to_have_count(0)
    await page.get_by_role("link", name="Find and erase").click()
    await console.fill("Names, email addresses and phone numbers", "Pell Varrow")
    await console.fill("End user’s ref", "pell-7")
    await console.press("Search")
    await console.top.get_by_label("Default").check()
    await console.press("Search")
    await console.sees("“Varrow” is left out", "Nothing has been deleted.")
    await expect(page.get_by_role("table", name="Who else is affected").locator("tbody td:first-child")).to_have_text(
        ["ines", "tavi"]
    )
    await console.check("erase", variants=True)
    await console.press("Next")
    await console.sees("11–18 of 18")

    await page.get_by_role("checkbox", name="Varrow", exact=True).check()
    await expect(page.get_by_role("button", name="Erase")).to_have_count(0)
    await console.refuse("erasurePreview")
    await console.press("Update the preview")
    await console.press("Try again")
    await expect(page.get_by_role("checkbox", name="Varrow", exact=True)).to_be_checked()
    await page.get_by_label("Show").select_option("Those that name them")
    await page.get_by_label("Kind", exact=True).select_option("Memories")
    await expect(page.locator("p.text", has_text=MARKUP).locator("mark").first).to_have_text("Pell Varrow")
    await console.sees("Varrow owes me a book.")
    await expect(console.top).not_to_contain_text("locker code")

    await acme.client.add("late", "Pell Varrow rang.")
    for word, then in (
        ("erase", "Type ERASE exactly"),
        ("ERASE", "Nothing was erased"),
        ("ERASE", "found nothing left"),
    ):
        if not await page.locator("dialog").count():
            await page.get_by_role("button", name="Erase").click()
        await console.fill("Type ERASE to confirm", word)
        if word == "erase":
            await console.check("erase-confirm")
        await page.keyboard.press("Enter")
        await console.sees(then)
    assert await acme.client.texts("tavi") == ["Tavi dislikes celery."]
    assert await acme.client.texts("pell-7") == []
    assert await another.texts("pell-7") == ["Someone else with that ref."]

    await console.check("receipt")
    assert json.loads((await console.download("JSON")).read_text())["claims"]["complete"]
    assert "Pell Varrow" not in (await console.download("Download")).read_text()
    await console.press("Copy with names")
    assert "Pell Varrow" in (await console.download("Download")).read_text()
    async with page.context.expect_page() as opening:
        await console.press("Open to print")
    await expect((await opening.value).locator("h1")).to_have_text("Erasure receipt")
    await (await opening.value).close()

    await console.go("privacy/receipts")
    await console.sees("The chain of 1 receipt is intact", "No. 1")
    await console.check("receipts")
    await console.go("privacy/suppressions")
    await console.fill("Name, email or phone", "Pell Varrow")
    await page.keyboard.press("Enter")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await console.press("Lift")
    await console.press("Lift")
    await console.sees("No suppressions")
    await assert_no_trace(console, "pell", "varrow")


async def test_requests_are_registered_extended_reviewed_and_answered(acme, console):
    await plant(acme)
    await register(acme.admin, endUserRef="tavi", receivedOn=str((now() - timedelta(days=40)).date()))
    page = console.page

    await console.go("privacy/requests")
    await console.press("Register a request")
    await console.press("Access", "radio")
    await console.fill("Names, email addresses and phone numbers", "Pell Varrow")
    await console.fill("End user’s ref", "pell-7")
    await console.fill("Note", "By email. Passport seen.")
    await console.check("request-register")
    await console.press("Register")
    await console.sees("Access request", "Passport seen.")
    await console.press("Extend")
    await console.press("Extend")
    await console.sees("By 2 months.")
    await console.press("Correct")
    await console.fill("Names, email addresses and phone numbers", "Pell Varrow\npv@example.com")
    await console.press("Save")
    await console.sees("Pell Varrow, pv@example.com, pell-7")
    await console.press("Add a note")
    await console.fill("Note", "Told them of the delay.")
    await console.press("Add")
    await console.sees("Told them of the delay.")
    await console.check("request")

    await console.go("overview")
    await console.sees("1 request is overdue.")
    await console.check("overview", variants=True)
    await console.press("Pell Varrow, pv@example.com, pell-7", "link")
    await console.press("Review and export", "link")
    await page.locator("tr", has_text="keeps bees").get_by_label("Decision").select_option("Release")
    await (
        page.locator("tr", has_text="Message")
        .filter(has_text="locker code")
        .get_by_label("Decision")
        .select_option("Leave out")
    )
    await console.check("export")
    await console.press("Prepare the export")
    await console.press("Leave them out", "radio")
    await console.press("Prepare")
    await console.refuse("downloadUrl")
    await console.press("Download the zip")
    await expect(console.top).to_contain_text("Wait a moment.")
    with zipfile.ZipFile(await console.download("Download the zip")) as archive:
        exported = archive.read("export.json").decode()
    assert [text in exported for text in ("Askholt", "keeps bees", "ZX-41", "Lunch")] == [True, True, False, False]
    await console.press("Go to the request", "link")
    await console.press("Close")
    await console.top.get_by_label("Answered by an export").check()
    await console.press("Close the request")
    await console.sees("Completed", "Closing it deleted")

    await console.go("privacy/requests")
    await console.check("requests")
    await console.press("tavi", "link")
    await console.press("Review and erase", "link")
    await page.get_by_role("button", name="Erase").click()
    await console.fill("Type ERASE to confirm", "ERASE")
    blocking = await register(acme.admin, "ACCESS", endUserRef="tavi")
    await console.press("Erase")
    await console.sees("This person has an open access request")
    await change(acme.admin, "Close", id=blocking["id"], withdrawn=True)
    await console.press("Erase")
    await page.get_by_role("link", name="A request of").click()
    await console.sees("Completed", "Receipt no. 1")
    assert await acme.client.texts("tavi") == []
    await assert_no_trace(console, "pell", "varrow", "tavi")


@pytest.fixture
async def later(server, acme):
    """Forty days after a conversation."""
    await acme.client.observe("ines", "An old message.")
    await server.idle()
    with time_machine.travel(now() + timedelta(days=40)):
        yield


async def test_a_retention_period_shows_what_it_would_remove_before_it_is_saved(acme, later, console):
    await console.go("privacy/retention")
    await expect(console.page.locator("td small:empty")).to_have_count(0)  # each kind says what goes

    await console.press("Change conversations")
    await console.top.get_by_label("Keep for").select_option("90 days")
    await console.sees("Nothing is that old yet.")
    await console.top.get_by_label("Keep for").select_option("30 days")
    await console.sees("The next sweep would remove 3 records")
    await console.check("retention-choice")
    await console.press("Save")
    await console.sees("The period has been saved.")
    await console.press("Sweep now")
    await console.press("Sweep")

    await console.sees("Conversations: 3")
    await console.check("retention")
    assert await acme.client.texts("ines") == []
