import csv
from datetime import timedelta

from playwright.async_api import expect

from app.core.audit_trail import AuditAction, record
from app.core.models import now
from tests.support.client import failure
from tests.support.members import found, hire

VIEWER = "{ viewer { apiClient { name } member { name } } }"
OVER_A_PAGE = 251
FORMULAS = ['=HYPERLINK("x")', "+1", "-1", "@SUM(A1)", "＝1+1", "Ann;=1+1"]


async def take_secret(console):
    secret = await console.top.locator(".copyable code").first.inner_text()
    await console.press("Done")
    return secret


async def test_an_admin_invites_a_member_and_sees_a_leaver_out_and_back(acme, console):
    leaver = await hire(acme, "Bram <b>Oakes</b>", isAdmin=True)
    await leaver.add({}, "Quillport pays late.")
    kiosk = leaver.with_key((await leaver.mutate("apiClientCreate", "key", name="Kiosk"))["key"])
    await leaver.mutate("apiClientCreate", "key", name="Till")

    await console.go("organization/members")
    await console.press("Invite a member")
    await console.fill("Name", "Odile Marsh")
    await console.press("Privacy officer", "radio")
    await console.check("members-invite")
    await console.press("Invite")
    assert (await take_secret(console)).startswith(f"{console.url}/#/invitation/fwi_")
    await console.press("Edit")
    await expect(console.top.get_by_label("Privacy officer")).to_be_checked()
    await console.press("Member", "radio")
    await console.press("Save")
    await console.sees("The member has been saved")
    assert (await acme.admin.call("{ members { nodes { mayErase } } }"))["nodes"][-1] == {"mayErase": False}

    await console.go("organization/teams")
    await console.press("New team")
    await console.fill("Name", "Sales")
    await console.press("Odile Marsh", "checkbox")
    await console.press("Create")
    await console.press("Edit Sales")
    await console.press("Admin", "checkbox")
    await console.press("Save")
    await expect(console.top.get_by_role("link", name="Admin")).to_be_visible()
    await console.check("teams")

    await console.go(f"organization/members/{leaver.id}")
    await console.press("Remove", "link")
    await console.press("Hand it to a team", "radio")
    await console.sees("Memories: 1", "Client key")
    await console.check("members-leaving", variants=True)
    await console.press("Continue")
    await console.press("Remove")
    await console.sees("Has left", "handed to a team", "Left acting")
    assert list(await found(acme.admin, {})) == ["Quillport pays late."]
    await console.check("members-leaver")

    await console.go("organization/members")
    await console.check("members")
    await console.top.get_by_role("button", name="Stop").first.click()
    await console.sees("The key is revoked")
    await console.press("Stop")
    await console.sees("It has been stopped")
    await expect(console.top.get_by_role("button", name="Stop")).to_have_count(1)
    assert (await failure(kiosk.call(VIEWER))).code == "UNAUTHENTICATED"
    await console.top.get_by_role("button", name="Reassign").click()
    await console.sees("Choose a new keeper")
    await console.press("Reassign")
    await console.sees("The keeper has been changed")
    await console.settled()
    await expect(console.page.get_by_role("heading", name="Left acting")).to_have_count(0)

    await console.press("Former", "tab")
    await console.press("Bram <b>Oakes</b>", "link")
    await console.press("Put back")
    await console.press("Put back")
    await console.sees("The handover was put back")
    assert await found(acme.admin, {}) == {}
    await console.press("Remove", "link")
    await console.press("Erase it", "radio")
    await console.press("Continue")
    await console.fill("Type ERASE to confirm", "ERASE")
    await console.press("Erase")
    await console.sees("their personal data erased")

    await console.go("organization/teams")
    await console.press("Delete Sales")
    await console.press("Delete it", "radio")
    await console.press("Delete the team")
    await console.sees("No teams yet")


async def test_an_admin_manages_keys_webhooks_and_the_cap(acme, console, provider, server):
    await console.go("organization/clients")
    await console.press("New client")
    await console.fill("Name", "Kiosk")
    await console.press("Create")
    first = acme.admin.with_key(await take_secret(console))
    await console.press("Edit")
    await console.fill("Allowed origins", "https://kiosk.example.com")
    await console.press("Save")
    await console.sees("The client has been saved")
    await console.press("Revoke")
    await console.press("Revoke")
    await console.press("New key")
    await console.press("Create")
    second = acme.admin.with_key(await take_secret(console))
    assert (await failure(first.call(VIEWER))).code == "UNAUTHENTICATED"
    assert (await second.call(VIEWER))["apiClient"] == {"name": "Kiosk"}
    await console.check("client")

    await console.go("organization/webhooks")
    await console.press("New endpoint")
    await console.fill("URL", f"{provider.compatible_url}/embeddings")
    await console.press("Erasure completed", "checkbox")
    await console.press("Create")
    secret = await take_secret(console)
    provider.fail(500, to="embeddings")
    await console.press("Send a test")
    await console.sees("The test failed")
    provider.respond({}, to="embeddings")
    await console.press("Send again")
    await console.sees("It will be sent again")
    await server.idle()
    await console.press("Refresh")
    await console.press("Details")
    await console.sees("webhook.test", "Status 200")
    await console.press("Close")
    await console.press("Replace secret")
    await console.press("Replace")
    assert await take_secret(console) != secret
    await console.sees("Old secret ends")
    await console.press("Turn off")
    await console.press("Turn off")
    await console.sees("Turn on")
    await console.check("webhook")
    await console.press("Delete")
    await console.press("Delete")
    await console.sees("No endpoints yet")

    await provider.bind(acme)
    await second.run("ines", "Hello.")
    await server.idle()
    await console.go("organization/usage")
    await console.press("Cost", "tab")
    await expect(console.top.get_by_role("img", name="Cost by day. The most was US$0.0004")).to_be_visible()
    await console.sees("Kiosk")
    await console.press("By agent", "tab")
    await console.sees("Default")
    await console.press("Set a cap")
    await console.fill("Cap in US dollars", "0.0001")
    await console.press("Save")
    await console.sees("The cap has been reached")
    await console.check("usage")


async def test_the_audit_log_exports_every_match_and_no_formula(acme, console, server):
    async with (await server.context(acme)).write() as tx:
        for _ in range(OVER_A_PAGE):
            await record(tx, AuditAction.SPENDING_CAP_SET)
    for name in FORMULAS:
        await (await hire(acme, name, isAdmin=True)).mutate("spendingCapSet", "__typename", monthlyCap=5)

    await console.go("organization/audit")
    await console.check("audit", variants=True)
    await console.top.get_by_label("Action").select_option(label="Spending cap set")
    await console.fill("From", f"{now():%Y-%m-%d}")
    await console.fill("To", f"{now():%Y-%m-%d}")

    lines = (await console.download("Export CSV")).read_text("utf-8-sig").splitlines()
    names = [row["member_name"] for row in csv.DictReader(lines)]
    assert names[::-1] == [""] * OVER_A_PAGE + [f"'{name}" for name in FORMULAS[:-1]] + ["Ann;'=1+1"]
    for first, last in ((-2, -1), (1, 2)):
        await console.fill("From", f"{now() + timedelta(days=first):%Y-%m-%d}")
        await console.fill("To", f"{now() + timedelta(days=last):%Y-%m-%d}")
        await console.settled()
        await console.sees("No events")
