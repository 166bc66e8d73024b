"""A method is one file: its hooks and its settings."""

import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs" / "architecture.md"
SCRIPT = """
import sys
from regimecl.continual import methods
methods.__path__.append(sys.argv[1])

from regimecl.settings import load_settings
settings = load_settings(methods="anchored", anchored={"strength": 9.0})
settings.method_specs()
assert "torch" not in sys.modules, "a method's file imports torch at its top"

from tests.continual.toys import learner_of, same, teach
held, free, plain = learners = [
    learner_of("anchored", {"anchored": {"strength": 9.0}}),
    learner_of("anchored", {"anchored": {"strength": 0.0}}),
    learner_of("finetune"),
]
teach(learners)
assert same(free.weights, plain.weights) and not same(held.weights, plain.weights)
"""


def test_the_manuals_example_works_with_no_other_file_changed(tmp_path):
    example = re.search(r"## Adding a method.*?```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "anchored.py").write_text(example[1], encoding="utf-8")
    done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], cwd=DOCS.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
