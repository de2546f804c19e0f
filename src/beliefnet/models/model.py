"""The questions that networks and mixtures answer alike, written against `core.engine`."""

from beliefnet.core.variable import Schema
from beliefnet.models.about import About


class Model:
    def __init__(self, schema: Schema, about: About | None) -> None:
        self.schema = schema
        self.about = about or About()
