"""Functions of a fit, with their errors: average effects, predictions, and tests of the model's form."""
