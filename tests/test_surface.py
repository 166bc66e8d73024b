import subprocess
import sys

import pytest

import regimecl as rcl
from regimecl.settings import load_settings
from tests import surface


def test_the_reference_page_is_current():
    assert surface.PAGE.read_text(encoding="utf-8") == surface.page(), "run python -m tests.surface"


def test_every_command_takes_a_settings_file():
    assert [name for name, words, _ in surface.commands() if "--config" not in words] == []


def test_help_imports_neither_torch_nor_pandas():
    line = [sys.executable, "-X", "importtime", "-m", "regimecl", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "backtest" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "pandas"}


def test_a_flag_beats_the_file_and_a_year_stands_for_its_ends(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text('seed = 3\nstart = 2001\nmethods = "ewc, si"\n[memory]\nsize = 7\n')
    settings = load_settings(file, seed=5, until="2008-02", lead=None, memory={"refresh": 0.5})
    assert (settings.seed, settings.methods) == (5, ("ewc", "si"))
    assert (str(settings.start), str(settings.until)) == ("2001-01-01", "2008-02-29")
    assert (settings.memory.size, settings.memory.refresh) == (7, 0.5)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"memory": {"sise": 5}}, "memory: unknown key 'sise'; did you mean 'size'"),
        ({"ewc": {"strength": -1}}, "ewc.strength: .* greater than or equal to 0, not -1"),
        ({"until": "2020-02-30"}, "'2020-02-30' is not a date"),
        ({"challengers": ["garch"]}, "unknown challenger 'garch'"),
        ({"variants": {"mine": {"si": {"strength": 1}}}}, "variants.mine needs"),
        ({"variants": {"mine": {"method": "si", "si": {"strenght": 1}}}}, "did you mean 'strength'"),
        ({"training": {"skip_stale": True}}, "training: unknown key 'skip_stale'"),
        ("nowhere.toml", "cannot read the settings file nowhere.toml"),
    ],
)
def test_a_bad_setting_is_named(config, message):
    with pytest.raises(rcl.SettingsError, match=message):
        load_settings(config)
