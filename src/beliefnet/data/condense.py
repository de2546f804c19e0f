"""Fewer rows for the same statistics: equal rows become one weight, in chunks of a good size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.data.chunks import Chunks, InMemory, Shelf, join, keep, resident_bytes, size_of
from beliefnet.kernels.duplicates import merge_equal_keys, pack

_FEWEST_ROWS = 20_000  # below this, a learner is done before merging has paid
_PROBED_ROWS = 2_000
_MOST_BUCKETS = 256


def chunk_bytes() -> int:
    return resident_bytes() // 6


def condensed(rows: Rows, schema: Schema, merges: bool = True) -> Rows:
    """Without rows of weight 0, and with equal rows merged if that halves them."""
    weights = rows.weights
    if merges and _has_repeats(rows, schema):
        totals, _ = _totals(rows, schema)
        weights = totals if 2 * np.count_nonzero(totals) <= len(rows) else weights
    return rows if weights.all() or not weights.any() else _weighted(rows, weights)


def condensed_stream(chunks: Iterable[Rows], schema: Schema, length: int) -> Chunks[Rows]:
    """`length` rows in little memory. Repeats are dealt into buckets by hash, so that all meet."""
    batches = _batches(chunks)
    first = next(batches)
    batches = chain([first], batches)
    if _has_repeats(first, schema):
        count = min(-(-length // len(first)), _MOST_BUCKETS)
        buckets = _buckets(batches, schema, count)
        merged = (_merged(rows, schema) for bucket in buckets for rows in _batches(bucket))
    else:
        merged = (condensed(rows, schema) for rows in batches)
    del first
    kept = keep(_renumbered(_batches(merged)))
    return InMemory([join(kept.chunks)]) if isinstance(kept, InMemory) else kept


def groups(lengths: Sequence[int], schema: Schema) -> list[slice]:
    """Runs of chunks to join on a cluster: enough to share out, too few to swamp the scheduler."""
    row_bytes = size_of(Rows.blank(schema, 1))
    most = min(max(sum(lengths) // 16, 1), chunk_bytes() // row_bytes)
    runs, start, held = [], 0, 0
    for end, length in enumerate(lengths, 1):
        held += length
        if held >= most or end == len(lengths):
            runs.append(slice(start, end))
            start, held = end, 0
    return runs


def _has_repeats(rows: Rows, schema: Schema) -> bool:
    if len(rows) < _FEWEST_ROWS or len(schema.continuous):
        return False
    probe = rows.take(slice(0, None, len(rows) // _PROBED_ROWS))
    totals, _ = _totals(probe.reweighted(np.ones(len(probe))), schema)
    return bool(np.count_nonzero(totals) < 0.97 * len(probe))


def _totals(rows: Rows, schema: Schema) -> tuple[Floats, Indexes]:
    """The weight of each set of equal rows at its first row, else 0; and a byte of hash."""
    places, word, shift = [], 0, 0
    for bits in map(int.bit_length, schema.sizes.tolist()):
        if shift + bits > 64:
            word, shift = word + 1, 0
        places.append((word, shift))
        shift += bits
    keys = np.zeros((word + 1, len(rows)), np.uint64)
    for codes, (word, shift) in zip(rows.codes, places, strict=True):
        pack(codes, shift, keys[word])
    slots = np.full(1 << (3 * len(rows) // 2).bit_length(), -1, np.int32)
    totals, hashes = np.zeros(len(rows)), np.empty(len(rows), np.uint64)
    merge_equal_keys(keys, rows.weights, slots, totals, hashes)
    return totals, hashes.view(np.int64)


def _weighted(rows: Rows, weights: Floats) -> Rows:
    return _some(rows, np.flatnonzero(weights), weights)


def _some(rows: Rows, which: Indexes, weights: Floats) -> Rows:
    return rows.reweighted(weights).take(which)


def _merged(rows: Rows, schema: Schema) -> Rows:
    return _weighted(rows, _totals(rows, schema)[0])


def _buckets(batches: Iterable[Rows], schema: Schema, count: int) -> Iterator[Iterator[Rows]]:
    shelf = Shelf()
    places: list[list[int]] = [[] for _ in range(count)]
    for rows in batches:
        totals, hashes = _totals(rows, schema)
        kept = np.flatnonzero(totals)
        buckets = (hashes[kept] * count >> 8).astype(np.uint8)
        dealt = _some(rows, kept[np.argsort(buckets, kind="stable")], totals)
        ends = np.cumsum(np.bincount(buckets, minlength=count)).tolist()
        for bucket, start, end in zip(places, [0, *ends], ends, strict=False):
            bucket.append(shelf.put(dealt.take(slice(start, end))))
    return (map(shelf.get, bucket) for bucket in places)


def _batches(chunks: Iterable[Rows]) -> Iterator[Rows]:
    """Neighbours joined to about `chunk_bytes`; none is empty unless all are."""
    held: list[Rows] = []
    size, is_first = 0, True
    for rows in chunks:
        held.append(rows)
        size += size_of(rows)
        if size >= chunk_bytes():
            batch, held, size, is_first = join(held), [], 0, False
            yield batch
    if size or is_first:
        yield join(held)


def _renumbered(chunks: Iterable[Rows]) -> Iterator[Rows]:
    start = 0
    for rows in chunks:
        yield Rows(rows.codes, rows.numbers, rows.weights, start)
        start += len(rows)
