"""Sizes past which input is refused before anything is allocated."""

from beliefnet.core.errors import LimitError

MAX_VARIABLES = 1_000_000
MAX_STATES = 32_767  # codes are 16-bit
MAX_TABLE_CELLS = 50_000_000
MAX_SAMPLE_CELLS = 2_000_000_000
DEFAULT_MEMORY_LIMIT = 1_500_000_000  # bytes of working memory for one exact answer


def check_limit(size: float, limit: float, what: str, way_out: str = "") -> None:
    """Raise `LimitError` when `what` has more than `limit` of something."""
    if size > limit:
        shown = f"{size:,.0f}" if size < 1e15 else f"10^{len(str(int(size))) - 1}"
        raise LimitError(f"{what}: {shown}, and the limit is {limit:,.0f}. {way_out}".strip())
