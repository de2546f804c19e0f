"""Sizes past which a model file is refused. Those of any model are in `core.limits`."""

MAX_FILE_BYTES = 256_000_000  # unpacked
MAX_JSON_BYTES = 500_000_000  # a learned mixture may hold hundreds of networks
MAX_JSON_VALUES = 15_000_000  # in one network; each is a Python object while it is read
MAX_FILE_VARIABLES = 100_000  # in other programs' formats and in text networks
MAX_FILE_ARCS = 2_000_000
MAX_FILE_CELLS = 50_000_000  # in all tables together: a default row makes a small file large
MAX_TABLE_PARENTS = 60  # an array has at most 64 axes
MAX_NESTING = 100
MAX_XML_ELEMENTS = 1_000_000
