"""What `make transcribe` runs, around tiny models with the ports of the real ones."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import soundfile
from onnx import TensorProto
from tokenizers import Tokenizer, models

from support.onnx_models import OnnxModel
from support.weir import ROOT, WEIR

# A word of text for each mel bin, and then the special tokens.
END, START, ENGLISH, GERMAN, TRANSCRIBE, NO_TIMESTAMPS = range(80, 86)
CONFIG = {
    "decoder_start_token_id": START,
    "eos_token_id": END,
    "lang_to_id": {"<|en|>": ENGLISH, "<|de|>": GERMAN},
    "task_to_id": {"transcribe": TRANSCRIBE},
    "no_timestamps_token_id": NO_TIMESTAMPS,
    "suppress_tokens": [0],
}
KINDS = [(layer, kind) for layer in range(4) for kind in ("key", "value")]


def save_encoder(folder):
    """Each of its outputs is the loudest mel bin."""
    model = OnnxModel()
    spectrogram = model.input_of(np.float32(0), ["batch_size", 80, 3000], "input_features")
    loudest = model.op("ArgMax", model.op("ReduceMean", spectrogram, [2]), axis=1)
    hidden = model.op("Expand", model.op("Cast", loudest, to=TensorProto.FLOAT), [1, 1500, 1])
    save(model, folder / "encoder_model.onnx", {"last_hidden_state": hidden})


def save_first_decoder(folder):
    model = OnnxModel()
    hidden = model.input_of(np.float32(0), ["batch_size", "encoder_sequence_length", 1], "encoder_hidden_states")
    heard = {f"present.{layer}.encoder.{kind}": model.op("Unsqueeze", hidden, [1]) for layer, kind in KINDS}
    save(model, folder / "decoder_model.onnx", heard)


def save_cached_decoder(folder):
    """It says the word for the loudest bin, or in German the next one, if its cache holds just Whisper's prompt."""
    model = OnnxModel()
    ids = model.input_of(np.int64(0), ["batch_size", "decoder_sequence_length"], "input_ids")
    row = model.op("Unsqueeze", model.op("Cast", ids, to=TensorProto.FLOAT), [1, 3])
    outputs = {}
    for layer, kind in KINDS:
        name = f"past_key_values.{layer}.{{}}.{kind}"
        past = model.input_of(
            np.float32(0), ["batch_size", 1, "past_decoder_sequence_length", 1], name.format("decoder")
        )
        heard = model.input_of(np.float32(0), ["batch_size", 1, "encoder_sequence_length", 1], name.format("encoder"))
        outputs[f"present.{layer}.decoder.{kind}"] = present = model.op("Concat", past, row, axis=2)
    beyond = model.op(
        "Sub", model.op("ReduceSum", present, [2], keepdims=0), 0.0 + START + ENGLISH + TRANSCRIBE + NO_TIMESTAMPS
    )
    word = model.op("Add", model.op("ReduceMax", heard, [2], keepdims=0), beyond)
    token = model.op("Where", model.op("Less", model.op("Abs", beyond), 2.0), word, float(END))
    logits = model.op("Neg", model.op("Abs", model.op("Sub", np.arange(NO_TIMESTAMPS + 1, dtype=np.float32), token)))
    save(model, folder / "decoder_with_past_model.onnx", {"logits": logits, **outputs})


def save(model, path, outputs):
    for name, result in outputs.items():
        model.rename(result, name)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(model.save(path.parent, list(outputs)))), path)


@pytest.fixture(scope="module")
def transcribe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transcribe")
    (exported := folder / "model").mkdir()
    for save_model in (save_encoder, save_first_decoder, save_cached_decoder):
        save_model(exported)
    Tokenizer(models.WordLevel({f"bin{k}": k for k in range(END)})).save(str(exported / "tokenizer.json"))
    (exported / "generation_config.json").write_text(json.dumps(CONFIG))
    command, environment = [ROOT / "examples/transcribe/run.sh", WEIR, folder], {**os.environ, "PYTHON": sys.executable}
    return lambda *arguments: subprocess.run([*command, *arguments], capture_output=True, text=True, env=environment)


def tone(hertz, seconds, rate):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)


@pytest.mark.parametrize(
    ("rate", "subtype", "channels"), [(16000, "PCM_16", 1), (44100, "PCM_24", 2), (8000, "FLOAT", 1)]
)
def test_a_long_recording_is_cut_where_it_is_quiet(transcribe, tmp_path, rate, subtype, channels):
    samples = np.concatenate([tone(1000, 22, rate), np.zeros(rate), tone(3000, 8, rate), np.zeros(60 * rate)])
    soundfile.write(tmp_path / "a.wav", np.outer(samples, np.eye(channels)[-1]), rate, subtype)
    done = transcribe(tmp_path / "a.wav")
    # The 80 bins divide 45.2 mels into 81 steps, and the tones are at 15 and 31.0.
    assert (done.returncode, done.stdout.split()) == (0, ["bin26", "bin54"]), done.stderr


def test_the_language_may_be_given(transcribe, tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(1000, 1, 16000), 16000)
    assert transcribe(tmp_path / "a.wav", "de").stdout == "bin27\n"
    assert 'no language "xx"; the model has en de' in transcribe(tmp_path / "a.wav", "xx").stderr


def test_a_file_that_is_no_sound(transcribe):
    done = transcribe(__file__)
    assert done.returncode == 1
    assert done.stderr.endswith("test_transcribe.py: Format not recognised.\n")
