"""`violinid export`."""

from argparse import Namespace

from violinid.cli.paths import model_files
from violinid.core.files import write_bytes
from violinid.core.overwrite import check_output, signed
from violinid.core.user_code import import_files
from violinid.inference.export import export_onnx
from violinid.inference.loading import open_model


def export(options: Namespace) -> int:
    """Write the network, and say what its caller must do."""
    check_output(options.out, signed("export"), [*model_files(options.model), *options.code], options.force)
    import_files(options.code)
    content, metadata = export_onnx(open_model(options.model, "cpu"))
    write_bytes(options.out, content)
    print(f"Wrote {options.out}", metadata["input"], metadata["preparation"], metadata["output"], sep="\n")
    return 0
