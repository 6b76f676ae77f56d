"""Generated films, for the demo, the tests, the benchmarks and the shot detector's training.

`features` makes feature files. The rest makes footage: `painting` draws pictures, `camera` moves over them,
`scenery` makes a shot of those, `slides` one of text, `distractions` disturbs it, and
`editing` joins shots into a film.

A seed fixes the result only through the order of the random draws. To reorder them changes the demo, the
tests' videos and the detector's training data.
"""
