"""`violinid enroll`."""

from argparse import Namespace
from pathlib import Path

from violinid.cli.answers import model_from
from violinid.cli.paths import expand, model_files
from violinid.core.names import tidy
from violinid.core.overwrite import check_output
from violinid.core.tensor_files import load_tensors


def enroll(options: Namespace) -> int:
    """Write a new model that knows one more performer."""
    base, paths = model_from(options), expand(options.paths)

    def is_same_enrolment(path: Path) -> bool:
        """Any other model may hold performers whom the new one lacks."""
        stored, name = load_tensors(path), tidy(options.name)
        return stored["classes"] == [*base.classes, name] and stored["about"]["enrolled"][-1] == name

    check_output(options.out, is_same_enrolment, [*paths, *model_files(options.model)], options.force)
    model = base.enroll(options.name, paths)
    model.save(options.out)
    print(f"{options.out} knows {len(model.classes)} performers, now with {model.classes[-1]}.")
    return 0
