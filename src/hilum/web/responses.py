"""The answers that are not JSON."""

from fastapi import Response

from hilum.errors import Unreadable
from hilum.images import Source, read_levels


class Csv(Response):
    media_type = "text/csv"

    def render(self, content: str) -> bytes:
        return content.encode(errors="backslashreplace")


def pixels_of(source: Source) -> Response:
    """A film's grey levels row by row, uncompressed, since packing them takes longer than sending them.

    A file that cannot be read gets no content. The model's answer for it says why.
    """
    try:
        pixels, black, white = read_levels(source)
    except Unreadable:
        return Response(status_code=204)
    height, width = pixels.shape
    facts = {"Width": width, "Height": height, "Black": black, "White": white}
    headers = {f"Film-{name}": str(value) for name, value in facts.items()}
    return Response(pixels.tobytes(), media_type="application/octet-stream", headers=headers)
