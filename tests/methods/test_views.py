import numpy as np

from violinid.methods.views.by_pitch import SpectraByPitch


def test_a_note_is_the_mean_of_its_body_and_one_without_frames_is_missing():
    times = np.arange(0.005, 3, 0.01)
    frames = np.select([times < 0.53, times < 0.98, times < 1.03, times < 2.48], [99, 1, 99, 5], 99)
    notes = np.array([[0.5, 1], [1, 2.5], [2.5, 2.54], [4, 5]])
    features = {"notes": notes, "frame_times": times, "frames": frames[:, None].astype(np.float16)}
    np.testing.assert_array_equal(SpectraByPitch().measured(features)[:, 0], [1, 5, np.nan, np.nan])
