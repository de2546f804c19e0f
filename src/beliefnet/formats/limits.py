"""Sizes past which a model file is refused. Those of any model are in `core.limits`."""

MAX_FILE_BYTES = 256_000_000  # unpacked
MAX_FILE_VARIABLES = 100_000  # in other programs' formats and in text networks
MAX_FILE_CELLS = 50_000_000  # in all tables together: a default row makes a small file large
MAX_TABLE_PARENTS = 60  # an array has at most 64 axes
MAX_NESTING = 100
MAX_XML_ELEMENTS = 2_000_000
