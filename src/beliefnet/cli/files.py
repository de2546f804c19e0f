"""Commands that show a model, or move it to another format."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import beliefnet as bn
from beliefnet.cli import console
from beliefnet.cli.arguments import Json, ModelFile


def show(model_file: ModelFile, as_json: Json = False) -> None:
    """Print a model's variables and arcs."""
    from beliefnet.apps.outline import Outline

    console.show(Outline(bn.load(model_file)), as_json)


def convert(
    source: Annotated[Path, Argument(metavar="IN")],
    target: Annotated[Path, Argument(metavar="OUT", help="The extension names the format.")],
) -> None:
    """Write a model in another format."""
    bn.save(bn.load(source), target)
    console.note(f"Wrote {target}.")
