"""How a recommender is stored in our JSON."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from msgspec import Meta, Raw, Struct

from beliefnet.core.errors import InputError
from beliefnet.core.variable import Variable
from beliefnet.data.column import Column
from beliefnet.formats.json_records import Record, check_columns, counted, decode, encode

if TYPE_CHECKING:
    from beliefnet.apps.recommender import Recommender
    from beliefnet.apps.recommending.member import Member

Position = Annotated[int, Meta(ge=-1, lt=1 << 62)]


class _MemberRecord(Struct, forbid_unknown_fields=True):
    log_weights: list[float]
    log_signs: list[float]  # signs x tastes
    sources: list[Position]
    features: list[Position]
    probabilities: list[float]


class RecommenderRecord(Record, tag="recommender"):
    item: str
    items: tuple[str, ...]
    columns: tuple[Column, ...]
    members: list[Raw]  # read one at a time, to bound the memory

    @classmethod
    def of(cls, model: "Recommender") -> "RecommenderRecord":
        members = [counted(Raw(encode(_member_record(member)))) for member in model.members]
        return cls(model.item_variable.name, model.items, model.columns, members)

    def model(self) -> "Recommender":
        from beliefnet.apps.recommender import Recommender  # it needs SciPy and Polars

        members = [_member(decode(counted(data), _MemberRecord)) for data in self.members]
        model = Recommender(Variable(self.item, self.items), self.columns, members)
        check_columns(self.columns, model.schema)
        return model


def _member_record(member: "Member") -> _MemberRecord:
    tastes = member.tastes
    arrays = (
        tastes.log_weights,
        tastes.log_signs,
        member.sources,
        member.features,
        member.probabilities,
    )
    lists: list[Any] = [array.ravel().tolist() for array in arrays]
    return _MemberRecord(*lists)


def _member(record: _MemberRecord) -> "Member":
    from beliefnet.apps.recommending.member import Member
    from beliefnet.apps.recommending.tastes import Tastes

    count = len(record.log_weights)
    if not count or len(record.log_signs) % count:
        raise InputError("A recommender's member needs tastes, and a number for each in each sign.")
    tastes = Tastes(np.array(record.log_weights), np.array(record.log_signs).reshape(-1, count))
    sources, features = (np.array(one, np.int64) for one in (record.sources, record.features))
    return Member(tastes, sources, features, np.array(record.probabilities))
