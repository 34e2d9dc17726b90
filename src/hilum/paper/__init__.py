"""A manuscript from the files of a run and its evaluations. To follow it, read these in order:

1. sources.py      the runs' files → `Sources`; released.py fills in for runs of Hilum 0.2
2. compose.py      the sections, each written into a `Draft` (draft.py) by the file of its name
3. word.py         the draft → Word; exports.py its tables → LaTeX and CSV, and its figures → PDF and TIFF
"""
