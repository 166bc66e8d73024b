"""scikit-learn's conventions for parameters, for a class that checks them as soon as they are given."""

from collections.abc import Callable
from typing import Any, Self

from regimecl.errors import SettingsError, suggestion


class Estimator:
    """Each parameter is kept as it was given, and is an attribute too. Assigning to one is `set_params`."""

    _params: dict[str, Any]
    _configure: Callable[..., None]
    """Takes all the parameters, and raises before it changes anything if they are wrong."""

    def __init__(self, **params: Any) -> None:
        self._configure(**params)
        vars(self).update(params, _params=params)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_params", ()):
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters by name, as they were given.

        Args:
            deep: Changes nothing, as no parameter is an estimator.

        Returns:
            A dictionary from name to value.
        """
        return dict(self._params)

    def set_params(self, **params: Any) -> Self:
        """Change parameters of the constructor, and return this estimator. They count from the next `fit`.

        Args:
            **params: New values, by name.

        Returns:
            This one.
        """
        for name in params:
            if name not in self._params:
                raise SettingsError(
                    f"{type(self).__name__} has no parameter {name!r}; {suggestion(name, self._params)}"
                )
        Estimator.__init__(self, **self._params | params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # slow to import, and only scikit-learn calls this

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))
