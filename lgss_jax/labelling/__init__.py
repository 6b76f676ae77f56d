"""Reviewing and correcting scenes, and merging several people's labels."""
