import pytest


@pytest.fixture(scope="module")
def no_report():
    """Drawing it takes most of the time of saving a small run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("regimecl.views.results.write_report", lambda _, path: path.write_text(""))
        yield
