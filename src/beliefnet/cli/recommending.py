"""The recommender's command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import beliefnet as bn
from beliefnet.cli.arguments import Json, Seed, TableOutput, Threads, Unknown, check_output, load_as
from beliefnet.cli.console import note, show, write_tables
from beliefnet.core.errors import InputError
from beliefnet.core.text import aligned, probability_text


def recommend(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A recommender's .json file.")],
    items: Annotated[
        list[str] | None, Argument(metavar="[ITEM]...", help="One user's choices.")
    ] = None,
    given: Annotated[
        list[str] | None, Option("--given", "-g", metavar="NAME=VALUE", help="That user's profile.")
    ] = None,
    learn: Annotated[
        Path | None, Option(metavar="EVENTS", help="Learn MODEL from a row for each choice.")
    ] = None,
    batch: Annotated[
        Path | None, Option(metavar="EVENTS", help="Recommend for each user in this table.")
    ] = None,
    profiles: Annotated[
        Path | None, Option(metavar="TABLE", help="Users' characteristics.")
    ] = None,
    user: Annotated[str, Option(metavar="COLUMN", help="The column of users.")] = "user",
    item: Annotated[str | None, Option(metavar="COLUMN", help="The column of items.")] = None,
    top: Annotated[int, Option(metavar="K", help="How many items.")] = 10,
    output: TableOutput = None,
    unknown: Unknown = "error",
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Rank the items that a user has not chosen yet, with the reason for each."""
    from beliefnet.formats.files import format_of
    from beliefnet.models.findings import parse_findings

    check_output(output, model_file, learn, batch, profiles)
    if (
        (batch and (items or given))
        or (output and not batch)
        or (profiles and not (batch or learn))
    ):
        raise InputError("Give one user's items and --given, or --batch with --profiles and -o.")
    if learn is None:
        model = load_as(model_file, "Recommender")
    else:
        if format_of(model_file) != format_of("model.json"):
            raise InputError(f"A recommender is saved as .json, not as {model_file}.")
        check_output(model_file, learn, profiles)
        model = bn.Recommender.learn(
            learn, user, item or "item", profiles, seed=seed, threads=threads
        )
        bn.save(model, model_file)
        note(f"Wrote {model_file}.")
    if batch is not None:
        table = model.recommend_all(
            batch, top, profiles, user=user, item=item, unknown=unknown, threads=threads
        )
        write_tables([table], output)
        return
    profile = parse_findings(given or (), model.schema)
    reasons = model.reasons(items, top, profile, unknown=unknown)
    lines = [
        (
            one.item,
            probability_text(one.probability),
            f"because of {one.because}" if one.because else "popular",
        )
        for one in reasons
    ]
    show(
        {"recommendations": [r._asdict() for r in reasons]} if as_json else aligned(lines), as_json
    )
