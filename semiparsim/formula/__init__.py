"""From the text of a formula to the columns of a design, for fitted rows and new ones."""
