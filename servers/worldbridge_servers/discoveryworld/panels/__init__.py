"""Scores an agent on DiscoveryWorld's frozen cases, under its authors' ReAct protocol.

`index` lists the panels and `protocol` holds the settings. `batch` runs panels side by side:
`play` takes a `policy` through a `recording` of one world, `judge` reads its thoughts, and an
`archive` keeps everything for `verify`, `replay` and `summary`. `algorithm` puts the same agent in
the continual runner.
"""
