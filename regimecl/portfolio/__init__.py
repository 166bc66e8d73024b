"""From forecasts to decisions: portfolio risk, trading rules and allocation.

A book's risk goes from a broker's file (`positions`) to what it gains when its risk factors move (`valuation`). In
`risk`, `factors` lays each asset's moves, forecasts and proxy on one calendar, and `simulation` makes a day's joint
scenarios of them, with the forecasts as their `margins`. `revaluation` gives a book's figures in those scenarios, and
`walk` the same on every past day. `assessment` puts the answers together, as the plain tables of `figures`.
"""
