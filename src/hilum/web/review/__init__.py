"""Films on this machine: listing them, ordering them, and keeping their reviews."""
