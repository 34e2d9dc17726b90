"""The files that `predict` and `segment` write beside a user's own, and never over them."""
