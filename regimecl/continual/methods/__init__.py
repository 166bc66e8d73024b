"""One file per part of a method, with its settings. Each is found by its `name`.

Reading a settings file imports them all, and that must stay quick, so none imports torch at its top.

In the formulas θ is the weights, θ* their value at a task's close, n the open task's rows, and F the diagonal Fisher,
the mean over rows of (∂loss/∂θ)². A penalty adds `λ/2 Σ Ω (θ - θ*)²` to a batch's mean loss.

All depart from their papers alike. An importance is a mean over at most IMPORTANCE_ROWS, so that a task's length does
not set the cost. And while a task is young, an update also learns from the rows just before it.
"""
