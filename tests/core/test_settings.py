from helpers import ROOT
from hydra import compose, initialize_config_dir

from violinid.cli.runs import parse_settings
from violinid.core.settings import FinetuneSettings


def test_every_config_builds():
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        for group in ("model", "data", "experiment"):
            for path in (ROOT / "conf" / group).glob("*.yaml"):
                settings = parse_settings(compose("finetune", [f"{group}={path.stem}"]), FinetuneSettings)
                assert {"model": settings.model["name"], "data": settings.data.name}.get(group, path.stem) == path.stem
