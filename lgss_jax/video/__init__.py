"""Decoding, shared by shot detection, features and search."""
