"""The size of the pages for a 30-minute take, and how long headless Chromium takes to open them and to play a note.

python benchmarks/pages.py MODEL RECORDINGS OUT      (the take is the recordings, joined)
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from playwright.sync_api import sync_playwright

from violinid.audio import decode
from violinid.data.folder import audio_files

RATE, SECONDS = 22_050, 1800


def write_takes(recordings: Path, out: Path) -> list[Path]:
    """The take, and the same played 2% faster and so a third of a semitone higher."""
    samples = np.resize(np.concatenate([decode.read(path, RATE) for path in audio_files(recordings)]), RATE * SECONDS)
    out.mkdir(parents=True, exist_ok=True)
    for name, rate in {"long.wav": RATE, "faster.wav": round(1.02 * RATE)}.items():
        soundfile.write(out / name, samples, rate)
    return [out / "long.wav", out / "faster.wav"]


def time_pages(pages: list[Path]) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path in pages:
            page, start = browser.new_page(), time.perf_counter()
            page.goto(path.absolute().as_uri())
            page.locator("#lanes .curve").first.wait_for(state="attached")
            opened = time.perf_counter() - start
            page.locator("#place").fill("1500")
            note, start = page.locator("#lanes .note").nth(2), time.perf_counter()
            onset = float(note.get_attribute("data-onset"))
            note.click()
            page.wait_for_function("sound0.played.length")
            print(
                f"{path.name}: {path.stat().st_size / 1e6:.1f} MB, open in {opened:.2f} s. The note at {onset:.2f} s "
                f"plays from {page.evaluate('sound0.played.start(0)'):.2f} s, after {time.perf_counter() - start:.2f} s"
            )
            page.close()


if __name__ == "__main__":
    model, recordings, out = map(Path, sys.argv[1:])
    takes = write_takes(recordings, out)
    for arguments in (
        ["identify", model, takes[0], "--report", out / "why.html"],
        ["compare", *takes, "--out", out / "aligned.html"],
    ):
        subprocess.run([sys.executable, "-m", "violinid", *arguments], check=True)
    time_pages([out / "why.html", out / "aligned.html"])
