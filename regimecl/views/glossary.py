"""The field's words and the models' names, as a risk committee would have them explained."""

from collections.abc import Iterable

from regimecl.evaluation.backtesting.gains import method_of
from regimecl.settings import Settings

WORDS = {
    "VaR": "Value-at-Risk. A loss beyond the 99% VaR should come on one day in a hundred, and is called a breach.",
    "ES": "Expected Shortfall. The 97.5% ES is the average loss on the worst one in forty days.",
    "Basel traffic light": "Green for up to 4 breaches in 250 sessions, yellow for 5 to 9, and red for 10 or more.",
    "regime": "A stretch of calm, normal or crisis markets, as it could be told at the time from one lead asset.",
    "QLIKE": (
        "The error of a volatility forecast, against the moves that followed. Lower is better, and a forecast that is "
        "too low costs more than one that is too high."
    ),
    "Pinball": "The error of a VaR. Lower is better, and a breach costs far more than unused headroom.",
    "FZ0": "The error of VaR and ES taken together. Lower is better.",
    "forgetting": "How far the model's error on a past period has risen since, as it learnt later ones.",
    "the gate": (
        "A check on each retraining. If the error on days set aside from a past crisis rises beyond a tolerance, the "
        "change is shortened until it passes, or else refused."
    ),
    "the base": "The pretrained model that learning starts from. It has seen many markets and their crises.",
    "pinned": "Kept in memory for good, and rehearsed in retraining. A crisis is pinned once it has ended.",
    "held out": "Days of a crisis that are never rehearsed, so that the gate can test the model on them.",
    "the projection": "It takes out of a training step whatever would raise the error on the days in memory.",
    "implied volatility": "The yearly volatility that option prices imply. It is usually above what follows.",
    "own moves": "A cause of a change in VaR: the asset's own returns and ranges.",
    "the market": "A cause: the other assets' moves.",
    "the calendar": "A cause: the weekday, the time of year, and jumps that come on a schedule.",
    "events": "A cause: a scheduled event that has come into the horizon, or has passed.",
    "other series": "A cause: your outside series.",
    "retraining": "A cause: the net's weights were updated.",
    "smoothing": "A cause: a move that the setting risk.steadiness held back or let go.",
    "scaling for breaches": "A cause: VaR per unit of volatility, which moves after a breach and once a month.",
    "Kupiec": "Tests whether breaches are as frequent as they should be. Independence tests whether they come in runs.",
    "Christoffersen": "Tests the frequency of breaches and their independence together.",
    "ES Z1 and Z2": "Acerbi and Szekely's tests of whether the losses beyond the VaR are as large as the ES said.",
    "PIT": "Where each outcome fell in its forecast distribution. For a right model all places are equally likely.",
    "Diebold-Mariano": "Tests whether one model's error is lower than another's by more than chance.",
    "confidence set": "The models whose errors cannot be told from the best one's.",
}

_IMPORTANCE = "holds on to what mattered in earlier regimes"
_PARTS = {
    "si": f"{_IMPORTANCE}, judged by how much it helped then (synaptic intelligence)",
    "ewc": f"{_IMPORTANCE}, judged by the forecasts' sensitivity to it (elastic weight consolidation)",
    "online-ewc": f"{_IMPORTANCE}, and lets the oldest fade (online elastic weight consolidation)",
    "surprise-ewc": "holds on to what has mattered so far whenever the market surprises it",
    "laplace": f"{_IMPORTANCE}, as firmly as the evidence for it (a Laplace approximation)",
    "mas": f"{_IMPORTANCE}, judged without outcomes (memory-aware synapses)",
    "l2": "stays close to what it was at the last regime's end",
    "vcl": "changes least where it is most certain (variational continual learning)",
    "agem": "takes no step that would worsen the days in its memory (averaged gradient episodic memory)",
    "replay": "rehearses remembered days, crises among them",
}
_MODELS = {
    "finetune": ("unprotected net", "The same net, retrained on the current regime with no guard against forgetting."),
    "joint": ("net on all history", "The same net, retrained on all history each time."),
    "frozen": ("frozen net", "The same net, never retrained after its warm-up."),
    "base": ("pretrained base", "The pretrained model alone, which never learns from these prices."),
    "gjr-fhs": ("GARCH", "The industry's usual model: GJR-GARCH volatility with filtered historical simulation."),
    "har": ("HAR regression", "A regression on the last day's, week's and month's volatility."),
    "ewma": ("RiskMetrics", "An exponentially weighted volatility."),
    "historical": ("historical simulation", "The quantiles of the last 500 sessions."),
}
"""Each model's plain name and meaning."""


def explained(*words: str) -> dict[str, str]:
    return {word: WORDS[word] for word in words}


def models_explained(models: Iterable[str | None], settings: Settings) -> dict[str, str]:
    """A model that is none of ours, such as a house model, is left out."""
    return {model: meaning for model in models if model and (meaning := _described(model, settings)[1])}


def called(model: str, settings: Settings) -> str:
    """A model's plain name with its code beside it, or the code alone if it has none."""
    name, _ = _described(model, settings)
    return f"{name} ({model})" if name else model


def _described(model: str, settings: Settings) -> tuple[str, str]:
    method = method_of(model, settings)
    if model.startswith("without "):
        return "", f"The champion, walked again {model.replace('implied', 'implied volatility')}."
    if parts := [_PARTS[part] for part in method.split("+") if part in _PARTS]:
        return "protected net", f"A net that keeps learning. It {'; it '.join(parts)}."
    return _MODELS.get(method, ("", ""))
