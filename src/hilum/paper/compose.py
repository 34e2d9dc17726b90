"""The whole manuscript, section by section."""

from pathlib import Path

from hilum.files import write_json
from hilum.paper import checklists, limitations, methods, results
from hilum.paper.draft import FOR_AUTHOR, Draft, Paragraph, for_author
from hilum.paper.exports import write_figure, write_table
from hilum.paper.sources import Sources
from hilum.paper.word import write_word
from hilum.report.drawing import Plot
from hilum.report.wording import NOTICE, SIMULATED, SIMULATED_MODEL
from hilum.words import count

WORD_FILE, CONTENTS = "manuscript.docx", "contents.json"


def write_manuscript(folder: Path, sources: Sources) -> list[str]:
    """Write the Word file, tables/ and figures/. Returns the summary."""
    draft, pictures = compose(sources), {}
    for exhibit in draft.exhibits:
        if isinstance(exhibit.content, Plot):
            pictures[exhibit.label] = write_figure(folder / "figures", exhibit.file_stem, exhibit.content)
        else:
            write_table(folder / "tables", exhibit.file_stem, exhibit.caption, exhibit.content)
    write_word(folder / WORD_FILE, draft, pictures)

    paragraphs = [block.text for block in draft.blocks if isinstance(block, Paragraph)]
    to_do = [task for text in paragraphs for task in FOR_AUTHOR.findall(text)]
    exhibits = {each.label: {"file": each.file_stem, "caption": each.caption} for each in draft.exhibits}
    write_json(folder / CONTENTS, {"exhibits": exhibits, "references": draft.references, "for_the_author": to_do})
    tables, figures = count(len(exhibits) - len(pictures), "table"), count(len(pictures), "figure")
    return [
        f"Wrote {WORD_FILE}, with {tables} and {figures}, which are also in tables/ and figures/.",
        f"{len(to_do)} highlighted passages, and the checklists' open items, are yours to write.",
    ]


def compose(sources: Sources) -> Draft:
    draft = Draft()
    _opening(draft, sources)
    methods.write(draft, sources)
    results.write(draft, sources)

    draft.heading("Discussion", 1)
    draft.paragraph(for_author("interpret the results beside earlier work, and say what follows for practice."))
    draft.heading("Limitations")
    limitations.write(draft, sources)

    draft.heading("Declarations", 1)
    draft.paragraph(for_author("give funding, conflicts of interest, registration, protocol and patient involvement."))
    draft.paragraph(for_author("say where the data, the model and the code can be had, and on what terms."))

    draft.heading("References", 1)
    for number, reference in enumerate(draft.references, 1):
        draft.paragraph(f"{number}. {reference}")
    checklists.write(draft, sources)
    return draft


def _opening(draft: Draft, sources: Sources) -> None:
    task = sources.manifest.task
    goal = sources.goal
    if len(task.names) > 4:
        goal = f"detect {len(task.names)} findings" if task.findings else f"tell apart {len(task.names)} classes"
    draft.heading(f"A deep learning model to {goal} on chest radiographs", 0)
    draft.paragraph(
        for_author(
            "add the authors. Hilum wrote this draft from the files of its runs. Check every sentence, and replace "
            f"each highlighted passage. {NOTICE}"
        )
    )
    if sources.manifest.simulated and not all(one.simulated for one in sources.sets):
        draft.paragraph(SIMULATED_MODEL)
    elif any(one.simulated for one in sources.sets):
        draft.paragraph(SIMULATED)

    draft.heading("Abstract", 1)
    draft.paragraph("Background.", for_author("give the clinical question and the aim."))
    draft.paragraph("Methods.", *methods.in_brief(sources))
    draft.paragraph("Results.", *results.in_brief(sources))
    draft.paragraph("Conclusion.", for_author("draw a conclusion that the limitations allow."))

    draft.heading("Introduction", 1)
    draft.paragraph(for_author("give the background, the intended use and users, and the aims or hypotheses."))
