"""Shorthand for previewing and erasing."""

PREVIEW = """query($subject: SubjectInput!) { erasurePreview(subject: $subject) {
    token total othersAffected othersRecords keptIds
    stores { store count samples } identifiers { identifier count used } } }"""
RECEIPT = "id executedAt complete deletedTotal othersAffected deleted { store count } jws claims"


async def preview(client, **subject):
    return await client.call(PREVIEW, subject=subject)


async def execute(client, previewed, **options):
    given = {"previewToken": previewed["token"], "confirm": "ERASE", **options}
    return (await client.mutate("erasureExecute", f"receipt {{ {RECEIPT} }}", **given))["receipt"]


async def erase(client, **subject):
    return await execute(client, await preview(client, **subject))


def counts(stores):
    return {each["store"]: each["count"] for each in stores}
