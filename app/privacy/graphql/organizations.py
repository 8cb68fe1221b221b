import strawberry

from app.core.graphql import Info, described
from app.privacy.erasure.organizations import delete_own_organization
from app.tenancy.models import Organization


@strawberry.input(description="An organization to delete.")
class OrganizationDeleteInput:
    id: strawberry.ID = described("The key's own organization, so that a key sent by mistake deletes nothing.")
    confirm: str = described("Must be `DELETE`.")


@strawberry.type(description="A deleted organization.")
class OrganizationDeletePayload:
    deleted_id: strawberry.ID = described("Its id.")


@strawberry.type
class OrganizationMutations:
    @strawberry.mutation(
        description="Delete all of the organization, its receipts and its keys included, for good. For admins."
    )
    async def organization_delete(self, info: Info, input: OrganizationDeleteInput) -> OrganizationDeletePayload | None:
        await delete_own_organization(info.context, Organization.parse_id(input.id), input.confirm)
        return OrganizationDeletePayload(deleted_id=input.id)
