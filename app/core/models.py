"""What every tenant table has in common."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar
from uuid import UUID

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    ForeignKeyConstraint,
    Index,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlalchemy.types import UserDefinedType
from uuid_utils.compat import uuid7

from app.core.registry import ORIGIN, STORES, Store
from app.core.sealing import Sealed, current_keys


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> UUID:
    """Ids sort by time, so lists can page on the primary key."""
    return uuid7()


def first_id_at(time: datetime) -> UUID:
    """An id starts with its millisecond, so a period is a range of the primary key."""
    return UUID(int=max(int(time.timestamp() * 1000), 0) << 80)


class Xid8(UserDefinedType[int]):
    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "xid8"


class Base(DeclarativeBase):
    __table__: ClassVar[Table]

    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        }
    )
    type_annotation_map: ClassVar = {datetime: DateTime(timezone=True), str: Text, int: BigInteger, bytes: LargeBinary}


class TenantRow(Base):
    """A row of one organization. Declaring a subclass enters its table in the store registry."""

    __abstract__ = True
    __store__: ClassVar[Store]

    org_id: Mapped[UUID] = mapped_column(primary_key=True, default=lambda: current_keys.get().org_id, sort_order=-3)
    id: Mapped[UUID] = mapped_column(primary_key=True, default=new_id, sort_order=-2)
    created_at: Mapped[datetime] = mapped_column(default=now, sort_order=-1)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if vars(cls).get("__abstract__"):
            return
        table = cls.__store__.table = cls.__table__
        STORES[table.name] = cls.__store__
        for column in table.columns:
            if isinstance(column.type, Sealed):
                column.type = type(column.type)(f"{table.name}.{column.name}".encode())
        if cls.__store__.content:
            # Lets an erasure find the rows that were written while it scanned.
            xid = func.pg_current_xact_id()
            table.append_column(Column("written_xid", Xid8, nullable=False, server_default=xid, onupdate=xid))
            Index(None, table.c.org_id, table.c.written_xid)

    def assign(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    @classmethod
    def format_id(cls, row_id: UUID) -> str:
        return cls.__store__.format_id(row_id)

    @classmethod
    def parse_id(cls, public_id: str) -> UUID:
        return cls.__store__.parse_id(public_id)


class Kept:
    """For a table whose store `acts`. `Tx.insert` makes the calling member its keeper."""

    keeper_id: Mapped[UUID | None]


def belongs_to(table: str, column: str) -> ForeignKeyConstraint:
    """The row is derived from one in `table`: it goes when that goes, and cannot be written afterwards."""
    return ForeignKeyConstraint(["org_id", column], [f"{table}.org_id", f"{table}.id"], ondelete="CASCADE")


def came_from(table: str, column: str) -> ForeignKeyConstraint:
    """The row goes when one in `table` is erased, unless it is still in use. It outlives an ordinary deletion."""
    keys = [f"{table}.org_id", f"{table}.id"]
    return ForeignKeyConstraint(["org_id", column], keys, ondelete=f"SET NULL ({column})", info={ORIGIN: True})


def index(*columns: str, unique: bool = False, **options: Any) -> Index:
    """An index led by `org_id`, as every key is."""
    return Index(None, "org_id", *columns, unique=unique, **options)


def sparse_index(*columns: str, having: str | None = None) -> Index:
    """An index of only the rows that have a value in the first column, or else in the column `having`."""
    return index(*columns, postgresql_where=text(f"{having or columns[0]} IS NOT NULL"))
