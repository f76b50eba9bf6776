"""What one would write without violinid: librosa.load, then the baseline network. Usage: MODEL FOLDER"""

import sys
from pathlib import Path

import librosa
import numpy as np
import torch

import violinid

network = violinid.load(sys.argv[1], "cpu").identifier.network
length = network.backbone.samples
for path in sorted(Path(sys.argv[2]).rglob("*.flac")):
    wave, _ = librosa.load(path, sr=16_000)
    clips = torch.from_numpy(np.resize(wave, (max(len(wave) // length, 1), length)))
    with torch.no_grad():
        scores = torch.cat([network(batch).softmax(1) for batch in clips.split(16)]).mean(0)
    print(path, network.task.classes[scores.argmax()])
