"""Decoding and encoding of pictures and sound."""
