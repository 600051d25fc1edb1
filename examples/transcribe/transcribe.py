"""Prints the speech in a sound file as text. This is the side of sound and text; the models run in main.c."""

import argparse
import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from tokenizers import Tokenizer

Floats = NDArray[np.float32]

# What Whisper was trained on.
RATE = 16000
WINDOW = 30 * RATE
FRAME = 400
HOP = 160
MELS = 80

# Whisper makes words up for silence. A window whose loudest sample is below this, -60 dB, is left out.
SILENCE = 1e-3


def mono_blocks(sound: soundfile.SoundFile) -> Iterator[Floats]:
    """The sound at Whisper's rate, a second at a time, so that a long recording takes no more memory."""
    resampler = soxr.ResampleStream(sound.samplerate, RATE, 1)
    while len(block := sound.read(sound.samplerate, dtype="float32", always_2d=True)):
        yield resampler.resample_chunk(block.mean(axis=1))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def windows(blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Pieces of at most 30 seconds. To spare the words, each ends in the quietest fifth of a second of its last 10."""
    samples = np.zeros(0, np.float32)
    for block in blocks:
        samples = np.concatenate([samples, block])
        while len(samples) > WINDOW:
            earliest, step = WINDOW - 10 * RATE, RATE // 5
            energy = np.square(samples[earliest:WINDOW]).reshape(-1, step).sum(axis=1)
            cut = earliest + int(energy.argmin()) * step + step // 2
            yield samples[:cut]
            samples = samples[cut:]
    yield samples


def mel_filters() -> Floats:
    """Triangles of equal area on Slaney's scale, which is linear up to 1,000 Hz and logarithmic above."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), MELS + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    triangles = np.lib.stride_tricks.sliding_window_view(corners, 3)
    return np.array([np.interp(hertz, each, [0, 2 / (each[2] - each[0]), 0]) for each in triangles], np.float32)


def log_mel(samples: Floats) -> Floats:
    padded = np.pad(np.pad(samples, (0, WINDOW - len(samples))), FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:WINDOW:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME + 1)[:-1])) ** 2
    logs = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return np.asarray((np.maximum(logs, logs.max() - 8) + 4) / 4, np.float32)


def command_for(folder: Path, language: str | None) -> list[str]:
    command = [str(folder.resolve() / name) for name in ("transcribe", "encoder.weights", "decoder.weights")]
    if not language:
        return command
    known = json.loads((folder / "model/generation_config.json").read_text())["lang_to_id"]
    if f"<|{language}|>" not in known:
        sys.exit(f'there is no language "{language}"; the model has {" ".join(name[2:-2] for name in known)}')
    return [*command, str(known[f"<|{language}|>"])]


def transcribe(sound: soundfile.SoundFile, command: list[str], tokenizer: Tokenizer) -> Iterator[str]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as models:
        assert models.stdin and models.stdout
        for window in windows(mono_blocks(sound)):
            if not np.isfinite(window).all():
                sys.exit(f"{sound.name}: some of its samples are not finite")
            if np.abs(window).max(initial=0) < SILENCE:
                continue
            with contextlib.suppress(BrokenPipeError):
                models.stdin.write(log_mel(window).tobytes())
            line = models.stdout.readline() or sys.exit("the models' program has stopped")
            yield tokenizer.decode([int(token) for token in line.split()]).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the one that run.sh has built in")
    parser.add_argument("sound", type=argparse.FileType("rb"), help="a WAV file, or another that libsndfile reads")
    parser.add_argument("language", nargs="?", help='such as "en"; by default the model detects it')
    arguments = parser.parse_args()
    command = command_for(arguments.folder, arguments.language)
    tokenizer = Tokenizer.from_file(str(arguments.folder / "model/tokenizer.json"))
    try:
        with soundfile.SoundFile(arguments.sound.name) as sound:
            for text in transcribe(sound, command, tokenizer):
                print(text, flush=True)
    except soundfile.LibsndfileError as error:
        sys.exit(f"{arguments.sound.name}: {error.error_string}")


if __name__ == "__main__":
    main()
