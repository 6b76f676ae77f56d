"""How the shipped shot detector is made.

`footage` makes shots, generated or from real `takes`. `examples` edits them into films, passes those through
`broadcast` and a codec, and measures their signals. `fitting` trains the network, and `recipe` runs it all.
"""
