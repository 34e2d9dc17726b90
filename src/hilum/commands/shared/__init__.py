"""What several commands share: their arguments, their printing, and the folder that they write."""
