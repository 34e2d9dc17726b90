"""A manuscript before it is set in any medium: headings, paragraphs, and numbered tables, figures and references."""

import re
from dataclasses import dataclass

from hilum.paper.references import REFERENCES
from hilum.report.drawing import Plot
from hilum.report.tables import Table
from hilum.report.wording import listing

FOR_AUTHOR = re.compile(r"(\[Author: [^\]]*\])")


def for_author(task: str) -> str:
    """What the runs' files cannot say."""
    return f"[Author: {task}]"


@dataclass(frozen=True)
class Heading:
    text: str
    level: int  # 0 is the title


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure."""

    label: str  # such as Table 2
    topic: str  # in its files' names, and to find it by
    caption: str
    content: Table | Plot

    @property
    def file_stem(self) -> str:
        return f"{self.label.lower().replace(' ', '-')}-{self.topic}"


Block = Heading | Paragraph | Exhibit


class Draft:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.exhibits: list[Exhibit] = []
        self.references: list[str] = []
        self._waiting: list[Exhibit] = []

    def heading(self, text: str, level: int = 2) -> None:
        self.blocks.append(Heading(text, level))

    def paragraph(self, *sentences: str, cite: bool = False) -> None:
        """The tables and figures that were added since the last paragraph follow this one."""
        if text := " ".join(filter(None, sentences)):
            self.blocks.append(Paragraph(self._with_citations(text) if cite else text))
        self.blocks += self._waiting
        self._waiting = []

    def exhibit(self, topic: str, caption: str, content: Table | Plot, label: str = "") -> str:
        """Numbers a table or a figure, and returns what to call it in the next paragraph."""
        noun = "Table" if isinstance(content, Table) else "Figure"
        earlier = sum(each.label.startswith(noun) for each in self.exhibits)
        exhibit = Exhibit(label or f"{noun} {earlier + 1}", topic, caption, content)
        self.exhibits.append(exhibit)
        self._waiting.append(exhibit)
        return exhibit.label

    def labels(self, *topics: str) -> str:
        """`Table 2 and Figure 3`; or nothing, if no exhibit is on these topics."""
        return listing([each.label for each in self.exhibits if each.topic in topics], most=99)

    def _with_citations(self, text: str) -> str:
        """A method is cited where it is first named, so only what was used is among the references."""

        def cited(found: re.Match[str]) -> str:
            reference = REFERENCES[found[0]]
            if reference in self.references:
                return found[0]
            self.references.append(reference)
            return f"{found[0]} [{len(self.references)}]"

        return re.sub(rf"(?<![\w/-])(?:{'|'.join(map(re.escape, REFERENCES))})(?![\w'’-]|\.\w)", cited, text)
