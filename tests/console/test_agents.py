from playwright.async_api import expect

from tests.support.members import hire


def text_file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


async def say(console, text):
    await expect(console.page.get_by_role("button", name="Send")).to_be_visible()
    await console.fill("Message", text)
    await console.page.keyboard.press("Enter")


async def test_a_member_chats_approves_and_deletes_the_conversation(acme, provider, console_of):
    ana = await hire(acme, "Ana")
    console = await console_of(ana)
    page = console.page

    await console.go("agents/chat")
    await say(console, "Hello <i>there</i>")
    await expect(page.locator(".composer .notice")).to_be_visible()
    await provider.bind(acme)
    hold = provider.reply_slowly("Good", " morning.")
    await page.locator("input[type=file]").set_input_files(text_file("diary.txt", "Not this one."))
    await page.locator("input[type=file]").set_input_files(text_file("plan.txt", "Row at six."))

    async def think_again(route):
        await console.press("Remove diary.txt")
        await route.continue_()

    await page.route("**/graphql", think_again, times=1)  # while it is being uploaded
    await console.press("Send")
    await expect(page.locator(".reply")).to_have_text("Good")
    await console.sees("Hello <i>there</i>", "plan.txt")
    await expect(console.top).not_to_contain_text("diary.txt")
    hold.release()
    await console.sees("Good morning.")

    provider.call_tools(("memory_save", {"text": "Ana rows at six."}), text="I will note that.")
    provider.reply("It is saved.")
    await say(console, "Remember that I row at six.")
    await console.sees("Pending")
    await console.refuse("runEvents")
    await page.reload()
    await console.sees("Good morning.", "Pending")
    await console.check("chat", variants=True)
    await console.press("Approve from now on")
    await console.sees("It is saved.")
    assert await ana.texts({}) == ["Ana rows at six."]
    assert "Good morning." in str(provider.chats[-1])

    provider.reply_slowly("Once upon", " a time.")
    await say(console, "Tell a story.")
    await console.sees("Once upon")
    await console.press("Stop")
    await console.sees("Stopped.")

    await console.go("agents/approvals")
    await console.press("Past", "tab")
    await console.sees("Ana rows at six.")
    await console.press("Standing", "tab")
    await console.press("Revoke")
    await console.sees("No standing approvals")

    await console.go("agents/agents")
    await page.locator("td a").click()
    await console.sees("Always ask")
    await expect(page.get_by_role("button", name="Save")).to_have_count(0)

    await console.go("agents/conversations")
    await console.press("Hello <i>there</i>", "link")
    await console.press("Rename")
    await console.fill("Title", "Rowing")
    await console.press("Save")
    await expect(page.locator("h1")).to_have_text("Rowing")
    await console.check("conversation")
    await page.get_by_label("Delete this message").first.click()
    await console.press("Delete")
    await expect(page.locator("main")).not_to_contain_text("Hello <i>")
    await console.press("Delete")
    await console.press("Delete")
    await console.sees("No conversations")


async def test_an_admin_works_the_queue_and_manages_agents_and_files(acme, provider, console):
    page = console.page
    await provider.bind(acme)
    [bees] = await acme.client.add("u1", "Keeps bees.")
    provider.call_tools(("memory_forget", {"id": bees["id"]}))
    run = await acme.client.run("u1", "Forget my bees.")
    for number in range(26):
        await acme.client.observe("u2", f"Thread {number}.")

    await console.go("agents/approvals")
    await console.sees("Delete a memory", "Keeps bees.")
    await console.check("approvals")
    await console.press("Deny")
    await console.sees("Nothing is waiting")
    await acme.client.ended(run)
    assert await acme.client.texts("u1") == ["Keeps bees."]

    await console.go("agents/conversations")
    await expect(page.locator("td a").first).to_have_text("Thread 25.")
    await console.press("Next")
    await expect(page.locator("td a")).to_have_text(["Thread 0.", "Forget my bees."])

    await console.go("agents/agents")
    await console.press("New agent")
    await console.fill("Name", "Support")
    await console.press("Create")
    await page.get_by_label("Write a file").select_option("Off")
    await console.fill("Instructions", "Answer briefly.")
    await console.press("Save")
    await console.sees("The agent has been saved.")
    await console.check("agent")
    [_, saved] = (await acme.admin.call("{ agents { nodes { instructions tools { name approval } } } }"))["nodes"]
    assert saved["instructions"] == "Answer briefly." and {"name": "file_write", "approval": "OFF"} in saved["tools"]
    await console.press("Delete")
    await console.fill("Type ERASE to confirm", "ERASE")
    await console.press("Delete")
    await page.wait_for_url("**/privacy/receipts/*")

    await console.go("agents/files")
    await page.get_by_label("Add their text to memory").uncheck()
    await page.locator("input[type=file]").set_input_files(text_file("lease.txt", "It ends in May."))
    await console.press("Add to memory")
    await console.sees("In memory")
    await console.check("files")
    assert (await console.download("Download")).read_text() == "It ends in May."
    await console.press("Delete")
    await console.press("Delete")
    await console.sees("No files")
