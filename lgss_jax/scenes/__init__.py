"""A trained model at work: its file, its inputs, whole-film inference, and people's corrections."""
