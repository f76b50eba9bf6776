"""The `violinid` command. Nothing heavy is imported until a command runs."""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from violinid.allocator import keep_pages
from violinid.cli.terminal import complain, show_notices
from violinid.core.errors import ViolinidError

RUNS = ("train", "finetune")  # Every other command has a module of its own name.
KEEP = ("violin", "sound", "all")
MODEL_HELP = "a model file or run folder, a published name such as mtat/musicnn, or one of upstream's .pth files"
DEVICE_HELP = "auto, cpu, cuda or one card such as cuda:1"
REFERENCES_HELP = "other performances of the same music, by anyone: a folder or a manifest"
OVERRIDE_HELP = "a setting such as model=musicnn; --cfg job prints them all, and -m sweeps over a,b,c"


def build_parser() -> argparse.ArgumentParser:
    """The arguments of every command."""
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "violinid",
        description="Tells which violinist is playing, from audio.",
        epilog="example:\n  violinid finetune recordings/\n  violinid identify runs/RUN/model.ckpt take.flac",
        formatter_class=layout,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def code(own: argparse.ArgumentParser) -> None:
        own.add_argument(
            "--code",
            metavar="FILE.py",
            action="append",
            default=[],
            help="run a file that defines your own backbones, views or methods",
        )

    def run_arguments(own: argparse.ArgumentParser) -> None:
        own.add_argument("overrides", metavar="OVERRIDE", nargs="*", help=OVERRIDE_HELP)
        own.add_argument("--out", metavar="FOLDER", help="the run folder, or a sweep's (default: runs/<time>)")
        code(own)

    def command(name: str, summary: str, example: str, with_model: bool | str = False) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  violinid {name} {example}",
            formatter_class=layout,
        )
        if with_model:
            own.add_argument("model", metavar="MODEL" if with_model is True else with_model, help=MODEL_HELP)
            own.add_argument("--device", default="auto", help=DEVICE_HELP)
            own.add_argument("--precision", help="auto, float32, bf16 or one of Lightning's names (default: the run's)")
            own.add_argument(
                "--no-fast-kernels", action="store_true", help="run torch's own layers as they are written"
            )
            code(own)
        return own

    def takes(own: argparse.ArgumentParser) -> None:
        own.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="audio files, or folders of them")

    own = command(
        "finetune",
        "Learn to tell performers apart, score the result and save the model.",
        '"My recordings" split.folds=all',
    )
    own.add_argument(
        "data", metavar="FOLDER_OR_CSV", nargs="?", help="the recordings; the synthetic demo set if left out"
    )
    run_arguments(own)
    own = command("train", "Pretrain a network on a source task.", "model=harmonic_cnn data=mtat")
    run_arguments(own)

    own = command("identify", "Name the player of each take.", "model.ckpt take.flac more_takes/ --json", True)
    takes(own)
    own.add_argument("--json", action="store_true", help="print one JSON object a line")
    own.add_argument("--timeline", action="store_true", help="also say who plays when")
    own.add_argument("--labels", metavar="FOLDER", type=Path, help="write that as Audacity labels, TAKE.turns.txt")
    own.add_argument("--among", metavar="NAME", nargs="+", help="choose only among these performers")
    own.add_argument("--report", metavar="FILE", type=Path, help="a page that shows why, and where, for the one take")
    own.add_argument("--piece", help="the piece played, for timing features; with a movement, piece/movement")
    own.add_argument("--notes", type=Path, help="a label file with the notes of the one take")
    own.add_argument("--regions", type=Path, help="a label file with where the violin plays in the one take")
    own.add_argument("--references", type=Path, help=REFERENCES_HELP)
    own = command("embed", "Export an embedding of each take.", "model.ckpt takes/ --out embeddings.npz", True)
    takes(own)
    own.add_argument("--out", metavar="FILE", type=Path, required=True, help="a .npz, .npy or .csv file")
    own = command(
        "enroll",
        "Add a performer from a few takes, with no retraining.",
        'model.ckpt "New name" takes/ --out new.ckpt',
        True,
    )
    own.add_argument("name", metavar="NAME")
    takes(own)
    own.add_argument("--out", metavar="NEW", type=Path, required=True, help="the new model file")
    own = command("verify", "Say whether two takes are by one player.", "model.ckpt a.flac b.flac", True)
    own.add_argument("first", metavar="A", type=Path)
    own.add_argument("second", metavar="B", type=Path)
    own.add_argument("--json", action="store_true", help="print a JSON object")
    own.add_argument("--references", type=Path, help=REFERENCES_HELP)
    own = command(
        "compare",
        "Lay performances of one passage side by side, or say which of a model's performers a take resembles.",
        "teacher.flac pupil.flac\n  violinid compare model.ckpt lesson.flac",
        "MODEL_OR_TAKE",
    )
    own.add_argument("takes", metavar="TAKE", nargs="*", type=Path, help="one after a model; else any, or folders")
    own.add_argument("--out", metavar="FILE", type=Path, help="the page (default: TAKE.compare.html here)")
    own.add_argument("--keep", choices=KEEP, help="with no model, what counts as playing (default: violin)")

    own = command("cluster", "Sort unlabelled takes by player.", "takes/ --references others/ --out sorted/")
    own.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="takes, folders of them, or manifests")
    own.add_argument("--references", type=Path, help=REFERENCES_HELP)
    own.add_argument("--players", metavar="N", type=int, help="how many there are (default: as many as fit best)")
    own.add_argument("--out", metavar="FOLDER", type=Path, default=Path(), help="where to write (default: here)")
    own = command("separate", "Write the violin and the rest of each take.", "sonata.flac --out stems/")
    takes(own)
    own.add_argument("--out", metavar="FOLDER", type=Path, required=True, help="where to write")
    own.add_argument("--regions", type=Path, help="a label file with where the violin plays in the one take")
    own.add_argument("--device", default="auto", help=DEVICE_HELP)
    own = command("export", "Write a network as ONNX.", "model.ckpt --out net.onnx")
    own.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    own.add_argument("--out", metavar="FILE", type=Path, required=True, help="the .onnx file")
    code(own)

    keep = {
        "choices": KEEP,
        "default": "violin",
        "help": "what counts as playing (default: violin)",
    }
    own = command(
        "notes",
        "Write each note's measurements and the pitch curve, and the notes and playing regions as labels to correct.",
        "take.flac --out labels/",
    )
    takes(own)
    own.add_argument("--out", metavar="FOLDER", type=Path, default=Path(), help="where to write (default: here)")
    own.add_argument("--keep", **keep)  # type: ignore[arg-type]
    own.add_argument("--tracker", choices=("comb", "melodia"), default="comb")
    own = command("check", "Look over a set of recordings before training.", "recordings/")
    own.add_argument("data", metavar="FOLDER_OR_CSV", type=Path)
    own.add_argument("--pattern", help="the folder's layout, such as '{performer}/{instrument}/*'")
    own.add_argument("--label", default="performer", help="the column to predict")
    own.add_argument("--keep", **keep)  # type: ignore[arg-type]
    own = command("report", "Compare runs in one table and chart.", "runs/ --out comparison/")
    own.add_argument("paths", metavar="RUN_OR_SWEEP", nargs="+", type=Path)
    own.add_argument("--out", metavar="FOLDER", type=Path, default=Path(), help="where to write (default: here)")
    own = command("download", "Fetch a source set.", "mtat")
    own.add_argument(
        "name",
        metavar="NAME",
        choices=("mtat", "jamendo", "artist20", "etudes", "msd"),
        help="mtat, jamendo, artist20, etudes or msd",
    )
    own.add_argument("--to", metavar="FOLDER", type=Path, help="default: $VIOLINID_DATA/NAME, else data/NAME")
    own.add_argument("--quality", choices=("low", "full"), default="low", help="of Jamendo's audio (default: low)")
    own.add_argument("--yes", action="store_true", help="accept the size and licence without being asked")
    own = command("cache", "Show the size of the cache, or clear it.", "--clear")
    own.add_argument("--clear", action="store_true", help="delete the cached features; stop your runs first")
    for own in commands.choices.values():  # Every command that writes follows one rule: see core/overwrite.py.
        flags = {flag for action in own._actions for flag in action.option_strings}
        if flags & {"--out", "--to", "--report"} and "--force" not in flags:
            own.add_argument("--force", action="store_true", help="replace files that are in the way, but no input")
    return parser


def _run(arguments: Sequence[str]) -> int:
    if arguments and arguments[0] in RUNS and not {"-h", "--help"} & set(arguments):
        options = argparse.Namespace(command=arguments[0], overrides=arguments[1:])  # Hydra parses these.
    else:
        options = build_parser().parse_args(arguments)
    show_notices()
    keep_pages()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # Idle, NumPy's threads would spin on the cores of torch's.
    gc.disable()  # Importing torch makes many lasting objects. Searching them for cycles only costs time.
    try:
        module = importlib.import_module(f"violinid.cli.{'runs' if options.command in RUNS else options.command}")
    finally:
        gc.freeze()
        gc.enable()
    return getattr(module, options.command)(options)


def _terminate(number: int, frame: object) -> None:
    os.write(2, b"violinid: Stopped by SIGTERM before the end. A run carries on if you repeat it in the same folder.\n")
    sys.exit(128 + number)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    signal.signal(signal.SIGTERM, _terminate)
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
    except ViolinidError as error:
        complain(error)
        status = 1
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except OSError as error:
        complain(error)
        status = 1
    sys.exit(status)
