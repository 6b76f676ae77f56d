"""From films to batches: windows, augmentation, and where the features are kept."""
