"""The estimators: one solver for all terms, the search and selection around it, and debiasing."""
