"""From the arguments of `train` and `finetune` to Hydra's."""

from argparse import ArgumentError, ArgumentParser, Namespace
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from violinid.core.errors import ViolinidError
from violinid.runs.config import experiment_for, is_open

PATH_SETTINGS = ("data.path", "data.pattern", "pretrained", "resume", "checkpoints", "hydra.run.dir")
FLAGS_WITH_VALUES = (
    "--cfg",
    "-c",
    "--package",
    "-p",
    "--info",
    "-i",
    "--config-dir",
    "-cd",
    "--config-name",
    "-cn",
)


def _quoted(text: str) -> str:
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()


def own_flags(arguments: list[str]) -> tuple[Namespace, list[str]]:
    """`--out`, `--code` and `--force`, and all the other arguments."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--out")
    parser.add_argument("--code", action="append", default=[])
    parser.add_argument("--force", action="store_true")
    try:
        return parser.parse_known_args(arguments)
    except ArgumentError as error:
        raise ViolinidError(f"{error}.") from error


def hydra_arguments(command: str, arguments: list[str], out: str | None, code: list[str]) -> list[str]:
    """Hydra's arguments. Its grammar refuses commas, brackets and accents, so paths are quoted for it."""
    flags, overrides, recordings = [], [], []
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    for before, argument in zip(["", *arguments], arguments, strict=False):
        key, is_setting, value = argument.partition("=")
        if argument.startswith("-") or before in FLAGS_WITH_VALUES:
            flags.append(argument)
        elif command == "finetune" and (Path(argument).exists() or not (is_setting or argument.startswith("~"))):
            recordings.append(argument)
        elif (
            key in PATH_SETTINGS
            and value not in ("", "null")
            and value[0] not in "'\"$"
            and "${" not in value
            and not (sweeping and "," in value)
        ):
            overrides.append(f"{key}={_quoted(value)}")
        elif key == "experiment":
            overrides.append(f"experiment={experiment_for(command, value)}")
        elif is_open(key, user_model=bool(code)):
            overrides.append(f"++{argument}")
        else:
            overrides.append(argument)
    if len(recordings) > 1:
        raise ViolinidError(
            f"Give one folder or manifest, not {len(recordings)}. Put quotes round a path with spaces, "
            "and write settings as key=value."
        )
    overrides = [f"data.path={_quoted(path)}" for path in recordings] + overrides
    if out and any(each.startswith(("hydra.run.dir=", "hydra.sweep.dir=")) for each in overrides):
        raise ViolinidError("--out is hydra.run.dir, or hydra.sweep.dir in a sweep. Give only one of them.")
    overrides += [f"hydra.{'sweep' if sweeping else 'run'}.dir={_quoted(out)}"] if out else []
    overrides += [f"code=[{','.join(_quoted(str(Path(file).absolute())) for file in code)}]"] if code else []
    given = dict(override.partition("=")[::2] for override in overrides)
    if (
        command == "finetune"
        and "data.path" in given
        and "data" not in given
        and (recordings or "experiment" not in given)
    ):
        overrides.insert(0, "data=manifest")
    if "++logger._target_" in given and "logger" not in given:
        overrides.insert(0, "logger=none")  # TensorBoard's arguments are not for another class.
    if "resume" in given:
        if len(given) > 1 or sweeping:
            raise ViolinidError("resume= continues one run with its own settings. Give nothing else beside it.")
        overrides.append(f"hydra.run.dir={given['resume']}")
    return overrides + flags
