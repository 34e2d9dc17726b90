"""A saved model behind a local web page and a JSON endpoint. Nothing here needs torch."""
