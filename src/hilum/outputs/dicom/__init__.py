"""What `predict --dicom` writes for a PACS. Imported only then, because highdicom is slow to load."""
