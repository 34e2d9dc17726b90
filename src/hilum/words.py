"""Wording that messages and reports share."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str) -> str:
    """With a space for each control character, and for each stray byte of a file's name."""
    return "".join(character if character.isprintable() else " " for character in text)
