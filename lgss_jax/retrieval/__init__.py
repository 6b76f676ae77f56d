"""Search for shots by words and by example (CUHK at TRECVID 2006, section 3)."""
