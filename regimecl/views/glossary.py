"""The field's words and the models' names, as a risk committee would have them explained."""

from collections.abc import Iterable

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
    "finetune": "A reference: the same net, retrained on the current regime with no guard against forgetting.",
    "joint": "A reference: the same net, retrained on all history each time.",
    "frozen": "A reference: the same net, never retrained after its warm-up.",
    "base": "A reference: the pretrained model alone, which never learns from these prices.",
    "gjr-fhs": "The industry's usual model: GJR-GARCH volatility with filtered historical simulation.",
    "har": "A challenger: a regression on the last day's, week's and month's volatility.",
    "ewma": "A challenger: RiskMetrics' exponentially weighted volatility.",
    "historical": "A challenger: historical simulation on the last 500 sessions.",
}
NEVER_LEARNING = ("frozen", "base")


def explained(*words: str) -> dict[str, str]:
    return {word: WORDS[word] for word in words}


def models_explained(models: Iterable[str | None], settings: Settings) -> dict[str, str]:
    """A model that is none of ours, such as a house model, is left out."""
    meanings = {model: _meaning(model, settings) for model in models if model}
    return {model: meaning for model, meaning in meanings.items() if meaning}


def method_of(model: str, settings: Settings) -> str:
    """What a variant is a variant of, or else the model itself."""
    return settings.variants.get(model, {}).get("method", model)


def _meaning(model: str, settings: Settings) -> str | None:
    method = method_of(model, settings)
    parts = [_PARTS[part] for part in method.split("+") if part in _PARTS]
    if parts:
        return f"A net that keeps learning. It {'; it '.join(parts)}."
    return _MODELS.get(method)
