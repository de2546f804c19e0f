"""Commands that show a model, or move it to another format."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import beliefnet as bn
from beliefnet.cli import console
from beliefnet.cli.arguments import (
    Findings,
    Json,
    MemoryLimit,
    ModelFile,
    check_output,
    findings_of,
    gigabytes,
    load_static,
)
from beliefnet.core.errors import InputError


def show(
    model_file: ModelFile,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Draw it, as .svg or .html.")
    ] = None,
    given: Findings = None,
    focus: Annotated[str | None, Option(metavar="NAME", help="Draw its neighbourhood.")] = None,
    most: Annotated[int | None, Option(metavar="N", help="Draw at most N variables.")] = None,
    node: Annotated[
        str | None, Option(metavar="NAME", help="This variable's table or decision graph.")
    ] = None,
    strengths: Annotated[
        Path | None, Option(metavar="TABLE", help="Arc widths, from `beliefnet strength`.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a model's variables and arcs, or draw it."""
    from beliefnet.apps.nodes import node_table
    from beliefnet.apps.outline import Outline
    from beliefnet.core.files import extension, write_text

    check_output(output, model_file)
    model = bn.load(model_file)
    if node is not None and not hasattr(model, "node"):
        raise InputError(
            f"--node needs a network, and {model_file} holds a {type(model).__name__}."
        )
    subject = model if node is None else model.node(model.schema.typed(node).name)
    if output is None:
        if given or focus or most or strengths:
            raise InputError("--given, --focus, --most and --strengths are for a picture: add -o.")
        console.show(Outline(model) if node is None else node_table(subject), as_json)
        return
    if extension(output) not in (".svg", ".html", ".htm"):
        raise InputError(f"A picture is written as .svg or .html, not as {output}.")
    findings = findings_of(model, given, None, None) if given else None
    centre = focus and model.schema.typed(focus).name
    picture = bn.draw(subject, findings, focus=centre, most=most, strengths=strengths)
    if extension(output) == ".svg":
        write_text(output, picture)
    else:
        from beliefnet.apps.report import model_page

        write_text(output, model_page(subject, picture, model_file.name))
    console.note(f"Wrote {output}.")


def explore(
    model_file: ModelFile,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    memory_limit: MemoryLimit = None,
) -> None:
    """Try cases on a model in a page that is served to this machine alone."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InputError("The explorer is an extra: in the checkout, pip install '.[explorer]'.")
    from beliefnet.explorer.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        console.note("The explorer is at that address. Ctrl-C stops it.")
        if browser:
            import webbrowser

            webbrowser.open(address)

    serve(load_static(model_file), model_file.name, port, gigabytes(memory_limit), announce)


def convert(
    source: Annotated[Path, Argument(metavar="IN")],
    target: Annotated[Path, Argument(metavar="OUT", help="The extension names the format.")],
) -> None:
    """Write a model in another format."""
    bn.save(bn.load(source), target)
    console.note(f"Wrote {target}.")
