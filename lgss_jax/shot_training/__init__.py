"""How the shipped shot detector is made.

`footage` and `talks` make shots, generated or from real `takes`. `examples` edits them into films, passes
those through `broadcast` and a codec, and measures their signals; `unedited` adds real films as they are.
`fitting` trains the network, `calibration` turns its output into confidences, and `recipe` runs it all.
"""
