"""From forecasts to decisions: portfolio risk, trading rules and allocation.

A book's risk goes from a broker's file (`positions`) to what it gains when its risk factors move (`book`, `exposures`).
`factors` lays each asset's moves, forecasts and proxy on the book's calendar (`periods`). `simulation` makes one day's
scenarios of them, `outlook` the figures, and `walk` the same on every past day. `risk` puts the answers together.
"""
