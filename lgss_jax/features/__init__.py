"""What is in each shot: place, cast, action, sound and colour."""
