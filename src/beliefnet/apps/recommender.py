"""What a user will choose next, from what all users have chosen."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import hstack

from beliefnet.apps.recommending.log import (
    Sparse,
    ones_at,
    ones_in,
    places_in,
    read_events,
    read_log,
    read_profiles,
    traits_of,
)
from beliefnet.apps.recommending.member import Member, learn_member
from beliefnet.apps.recommending.scoring import Scorer
from beliefnet.core.checks import one_of, random_generator, whole_number
from beliefnet.core.errors import InputError, listing
from beliefnet.core.parallel import parallel_map, spans
from beliefnet.core.progress import progress, warn
from beliefnet.core.settings import settings
from beliefnet.core.types import BLANK, Floats, Indexes
from beliefnet.core.variable import Schema, Variable
from beliefnet.data.column import Column
from beliefnet.data.frames import like
from beliefnet.data.options import as_list
from beliefnet.data.records import read_records
from beliefnet.models.findings import items_of

Profile = Mapping[str, Any] | None

_MOST_MEMBERS = 32
_MOST_SNAPSHOTS = 6  # of each user, in each member
_SNAPSHOT_CELLS = 2_000_000  # in each member; a long log needs few snapshots of a user
_ALL_CELLS = 16_000_000
_BATCH_CELLS = 200_000
_BATCH_USERS = 128  # whose tastes stay in the cache


class Reason(NamedTuple):
    """`because` is the item, or the profile's column, that raises the probability most.

    `without` is the probability without it. Where nothing raises it, `because` is `None`.
    """

    item: str
    probability: float
    because: str | None
    without: float


class Recommender:
    """Make one with `Recommender.learn` or `bn.load`."""

    def __init__(self, items: Variable, columns: Sequence[Column], members: Sequence[Member]):
        if not members or any(column.kind not in ("discrete", "binned") for column in columns):
            raise InputError("A recommender needs a member, and states for each profile column.")
        self.item_variable, self.columns, self.members = items, tuple(columns), tuple(members)
        self.schema = Schema(column.variable for column in columns)  # of a profile
        self._signs = items.size + int(self.schema.state_starts[-1])
        self._scorer = Scorer(members, items.size, self._signs)

    @classmethod
    def learn(
        cls,
        events: Any,
        user: str = "user",
        item: str = "item",
        profiles: Any = None,
        *,
        seed: int = 0,
        threads: int | None = None,
    ) -> "Recommender":
        """From one row for each choice; `profiles` has the `user` column and characteristics."""
        with settings(threads):
            log = read_log(events, user, item, profiles)
            snapshots = int(np.clip(_SNAPSHOT_CELLS // log.choices.nnz, 1, _MOST_SNAPSHOTS))
            count = int(np.clip(_ALL_CELLS // (snapshots * log.choices.nnz), 2, _MOST_MEMBERS))
            with progress("Learning tastes and trees", count) as advance:

                def learned(rng: np.random.Generator) -> Member:
                    member = learn_member(log, snapshots, rng)
                    advance(1)
                    return member

                members = parallel_map(learned, random_generator(seed).spawn(count))
        return cls(log.items, log.columns, members)

    @property
    def items(self) -> tuple[str, ...]:
        return self.item_variable.labels

    def recommend(
        self, items: Any = (), top: int = 10, profile: Profile = None, *, unknown: str = "error"
    ) -> list[tuple[str, float]]:
        """`(item, probability that it is the next choice)`, best first, without `items`."""
        signs = self._signs_of(items, profile, unknown)
        chances = self._scorer.probabilities(ones_in([signs], self._signs))
        best = _best(chances, top)[1].tolist()
        return [(self.items[code], float(chances[0, code])) for code in best]

    def reasons(
        self, items: Any = (), top: int = 10, profile: Profile = None, *, unknown: str = "error"
    ) -> list[Reason]:
        """The same recommendations, each with what it rests on most."""
        signs = self._signs_of(items, profile, unknown)
        rows = [signs, *(signs.keys() - {sign} for sign in signs)]
        is_open = ~np.isin(np.arange(len(self.items)), list(signs))
        chances = self._scorer.probabilities(ones_in(rows, self._signs), is_open)
        causes = [None, *signs.values()]
        return [
            Reason(self.items[code], float(line[0]), causes[line.argmin()], float(line.min()))
            for code in _best(chances[:1], top)[1].tolist()
            for line in [chances[:, code]]
        ]

    def recommend_all(
        self,
        events: Any,
        top: int = 10,
        profiles: Any = None,
        *,
        user: str = "user",
        item: str | None = None,
        unknown: str = "error",
        threads: int | None = None,
    ) -> Any:
        """A table of user, rank, item and probability, for each user in `events` or `profiles`."""
        item = item or self.item_variable.name
        if len({user, item, "rank", "probability"}) < 4:
            raise InputError("The columns of users and items need names other than the result's.")
        if events is None and profiles is not None:
            pairs = pl.DataFrame(schema={"user": pl.String, "item": pl.String})
        else:
            pairs = read_events(events, user, item)
        users, signs = self._read_users(pairs, profiles, user, unknown)

        def ranked(span: slice) -> tuple[Indexes, Indexes, Floats]:
            chances = self._scorer.probabilities(signs[span])
            own, best = _best(chances, top)
            return own + span.start, best, chances[own, best]

        batch = min(_BATCH_CELLS // self._signs + 1, _BATCH_USERS)
        with settings(threads):
            parts = parallel_map(ranked, spans(len(users), batch))
        owners, best, chances = map(np.concatenate, zip(*parts, strict=True))
        result = {
            user: users.gather(owners),
            "rank": np.arange(len(owners)) - np.searchsorted(owners, owners) + 1,
            item: pl.Series(self.items).gather(best),
            "probability": chances,
        }
        return like(pl.DataFrame(result), profiles if events is None else events)

    def __repr__(self) -> str:
        profile = f", profiles of {listing(self.schema.names)}" if self.columns else ""
        return f"<Recommender: {len(self.items)} items{profile}>"

    def _read_users(
        self, pairs: pl.DataFrame, profiles: Any, user: str, unknown: str
    ) -> tuple[pl.Series, Sparse]:
        described, cells = pairs["user"].clear(), np.empty((len(self.schema), 0), dtype=np.int16)
        if profiles is not None:
            described, table = read_profiles(profiles, user)
            records = read_records(table, self.schema, self.columns, unknown)
            cells = np.hstack(records.map(attrgetter("codes")))
        users = pl.concat([pairs["user"], described]).unique(maintain_order=True)
        labels = pairs["item"].unique(maintain_order=True)
        codes = np.array(self._codes(labels, unknown), int)[places_in(labels, pairs["item"])]
        rows, is_known = places_in(users, pairs["user"]), codes != BLANK
        choices = ones_at(rows[is_known], codes[is_known], (len(users), len(self.items)))
        traits = traits_of(self.schema, cells, places_in(users, described), len(users))
        return users, hstack([choices, traits], format="csr")

    def _signs_of(self, items: Any, profile: Profile, unknown: str) -> dict[int, str]:
        """What is known of one user, and the name of each part."""
        codes = self._codes(as_list(items), unknown)
        signs = {code: self.items[code] for code in codes if code != BLANK}
        for name, value in items_of(profile, "profile"):
            index = self.schema.index(name)
            if (code := self._trait(index, value, unknown)) != BLANK:
                signs[len(self.items) + int(self.schema.state_starts[index]) + code] = name
        return signs

    def _trait(self, index: int, value: object, unknown: str) -> int:
        try:
            return self.columns[index].code(self.schema[index], value)
        except InputError as error:
            if unknown == "error":
                raise
            if unknown == "blank":
                warn(f"{error} It was left out.")
            return BLANK

    def _codes(self, labels: Iterable[object], unknown: str) -> list[int]:
        if one_of(unknown, "unknown", ("error", "blank", "ignore")) == "error":
            return [self.item_variable.code(label) for label in labels]
        found = [self.item_variable.find(label) for label in labels]
        if None in found and unknown == "blank":
            warn(f"Items that the recommender has never seen were left out: {found.count(None)}.")
        return [BLANK if code is None else code for code in found]


def _best(chances: Floats, top: int) -> tuple[Indexes, Indexes]:
    """The row and the item of each row's `top` open items, best first; ties go by item."""
    count = min(whole_number(top, "top"), chances.shape[1])
    least = np.partition(chances, -count, axis=1)[:, [-count]]
    rows, items = np.nonzero((chances >= least) & (chances > 0))
    order = np.lexsort((-chances[rows, items], rows))
    kept = np.arange(len(rows)) - np.searchsorted(rows, rows) < count
    return rows[kept], items[order][kept]
