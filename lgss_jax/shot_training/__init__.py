"""How the shipped shot detector is made."""
