import pytest
from playwright.async_api import Error, expect

from app.tenancy.service import create_organization
from tests.support.console import NARROW
from tests.support.members import hire, remove
from tests.support.sessions import PASSWORD


async def test_the_first_admin_sets_a_password_changes_it_and_signs_in_again(server, console_of):
    new = await create_organization(server.runtime, "Fernworks <b>& Co</b>")
    console = await console_of()
    page = console.page

    await console.refuse("invitation(")
    await page.goto(server.url + new.invitation_path)
    await console.press("Try again")
    await console.sees("For Admin at Fernworks <b>& Co</b>.")
    assert "fwi_" not in page.url
    await console.fill("Email", "ida@fernworks.example")
    for password in ("short", PASSWORD):
        await console.fill("New password", password)
        await console.fill("Type it again", password)
        await console.press("Set password and sign in")
        await console.sees("Overview" if password == PASSWORD else "“New password” needs at least 12 characters")

    await console.go("account")
    await console.press("Change password")
    await console.fill("Current password", PASSWORD)
    await console.fill("New password", PASSWORD * 2)
    await console.fill("Type it again", PASSWORD * 2)
    await console.check("account")
    await console.press("Change password")
    await console.sees("Your password has been changed.")
    await page.get_by_role("button", name="Sign out").click()

    await console.fill("Email", "Ida@Fernworks.example")
    await console.fill("Password", PASSWORD)
    await page.keyboard.press("Enter")
    await console.sees("do not match an account")
    await expect(page.get_by_label("Organization ID")).to_be_visible()
    await console.check("sign-in")
    await console.fill("Password", PASSWORD * 2)
    await page.keyboard.press("Enter")
    await page.get_by_role("link", name="Suppressions").click()
    await expect(page.get_by_role("heading", name="Suppressions")).to_be_focused()

    await page.goto(server.url + new.invitation_path)
    await console.sees("This link has expired or has been used.")


async def test_the_frame_on_a_narrow_screen_through_an_outage_to_the_end_of_a_session(acme, console_of):
    ana = await hire(acme, "Ana")
    console = await console_of(ana)
    page = console.page
    await page.set_viewport_size(NARROW)
    await console.go("nowhere")
    await console.sees("There is no such page")

    await page.route("**/graphql", lambda route: route.fulfill(body="A proxy's page."), times=1)
    await page.get_by_role("button", name="Menu").press("Enter")
    await expect(page.get_by_role("link", name="Requests")).to_have_count(0)
    await page.get_by_role("link", name="Overview", exact=True).press("Enter")
    await console.sees("The server could not be reached.")
    await console.press("Try again")
    await console.sees("Waiting for a decision")

    console.expected += ["ERR_CONNECTION_REFUSED", "TrustedHTML"]
    await page.route("**/pages/account.js", lambda route: route.abort("connectionrefused"), times=1)
    await console.go("account")
    await console.sees("The server could not be reached.")
    await console.press("Try again")
    await console.sees("Sign-in address")

    with pytest.raises(Error, match="TrustedHTML"):
        await page.evaluate("document.body.innerHTML = '<b>markup</b>'")
    await remove(acme.admin, ana)
    await page.goto(f"{console.url}/#/")
    await console.sees("Ask an admin for a link.")
