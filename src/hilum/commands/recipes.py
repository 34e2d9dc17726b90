"""`recipes`, which only the command line has."""

from typing import Annotated

from typer import Argument

from hilum.commands.shared import printing


def command_line(name: Annotated[str | None, Argument(metavar="[NAME]", help="Print this one.")] = None) -> None:
    """List the recipes, or print one to copy and edit."""
    from hilum import recipes

    if name:
        print(recipes.source(name), end="")
    else:
        printing.say(*printing.table([[each, recipes.load(each).description] for each in recipes.names()]))
