"""`cache`, which only the command line has."""

from typing import Annotated

from typer import Option

from hilum.commands.shared.printing import say


def command_line(clear: Annotated[bool, Option("--clear", help="Delete it.")] = False) -> None:
    """Show or clear the cache of decoded images."""
    from hilum.data.cache import cache_info, clear_cache

    if clear:
        say(f"Freed {clear_cache() / 1e6:,.0f} MB.")
    info = cache_info()
    say(f"{info.folder}: {info.bytes / 1e6:,.0f} MB of at most {info.limit / 1e6:,.0f} MB")
