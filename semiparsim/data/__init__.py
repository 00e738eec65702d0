"""From the user's arrays, or formula and data frame, to checked arrays and their labels."""

from semiparsim.data.model_data import ModelData, NewData

__all__ = ["ModelData", "NewData"]
