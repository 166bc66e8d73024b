"""From forecasts to decisions: portfolio risk, trading rules and allocation.

A book's risk goes from a broker's file (`positions`) to what it gains when its risk factors move (`book`, `exposures`).
`factors` lays each asset's moves, forecasts and proxy on one calendar (`periods`). `simulation` makes a day's joint
scenarios of them, with the forecasts as their `margins`. `revaluation` gives a book's figures in those scenarios, and
`walk` the same on every past day. `risk` puts the answers together, as the plain tables of `figures`.
"""
