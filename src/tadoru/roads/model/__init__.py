"""The model of a trip's time: its effects, fitting, updating and storage."""
