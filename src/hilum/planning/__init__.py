"""From a recipe, the data and the machine to a plan; and the sharing out of a time limit."""
