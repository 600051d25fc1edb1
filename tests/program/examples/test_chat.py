"""What `make chat` runs, around a tiny model with the ports of the real one."""

import json
import os
import string
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto
from tokenizers import Tokenizer, decoders, models

from support.onnx_models import OnnxModel
from support.weir import ROOT, WEIR

CHAT = ROOT / "examples/chat"
END = 256
TEMPLATE = "{% for m in messages %}{{ m.content }}{{ '>' if m.role == 'user' else '<end>' }}{% endfor %}"


def checksum_model() -> OnnxModel:
    """Its reply is a letter for the sum of all tokens in its cache, and then the three bytes of a euro sign."""
    model = OnnxModel()
    ids = model.input_of(np.int64([[0]]), ["batch_size", "sequence_length"], "input_ids")
    model.input_of(np.int64([[1]]), ["batch_size", "total_sequence_length"], "attention_mask")
    shape = ["batch_size", 1, "past_sequence_length", "kv_cache_dim"]
    past = model.input_of(np.zeros((1, 1, 0, 64), np.float32), shape, "past_key_values.0.key")
    embedding = np.arange(END + 1, dtype=np.float32)[:, None] * np.eye(1, 64, dtype=np.float32)
    present = model.op("Concat", past, model.op("Unsqueeze", model.op("Gather", embedding, ids), [1]), axis=2)
    checksum = model.op("Cast", model.op("ReduceSum", present, keepdims=0), to=TensorProto.INT64)
    letter = model.op("Gather", np.eye(26, END + 1, ord("a"), np.float32), model.op("Mod", checksum, 26))
    follows = np.zeros((END + 1, END + 1), np.float32)
    follows[ord("a") : ord("z") + 1, 0xE2] = follows[0xE2, 0x82] = follows[0x82, 0xAC] = follows[0xAC, END] = 2
    model.rename(model.op("Add", model.op("Gather", follows, ids), letter), "logits")
    model.rename(present, "present.0.key")
    return model


def reply_to(text: str) -> str:
    return string.ascii_lowercase[(sum(text.replace("<end>", "").encode()) + END * text.count("<end>")) % 26] + "€"


def chat(folder, *messages):
    done = subprocess.run(
        [CHAT / "run.sh", WEIR, folder],
        input="".join(f"{message}\n" for message in messages),
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHON": sys.executable},
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    (exported := folder / "model").mkdir()
    checksum_model().save(exported, ["logits", "present.0.key"])
    tokenizer = Tokenizer(models.BPE({f"<0x{byte:02X}>": byte for byte in range(256)}, [], byte_fallback=True))
    tokenizer.decoder = decoders.ByteFallback()
    tokenizer.add_special_tokens(["<end>"])
    tokenizer.save(str(exported / "tokenizer.json"))
    (exported / "chat_template.jinja").write_text(TEMPLATE)
    (exported / "genai_config.json").write_text(json.dumps({"model": {"eos_token_id": END}}))
    assert "for a cache of 2048 tokens" in chat(folder).stderr
    return folder


def test_turns_share_the_cache_and_long_prompts_go_in_chunks(folder, tmp_path):
    long = "é" + string.digits * 30
    first = reply_to(f"{long}>")
    spy = tmp_path / "spy"
    spy.write_text(f'#!/bin/sh\ntee "{tmp_path}/requests" | "{folder}/chat" "$1"\n')
    spy.chmod(0o755)
    command = [sys.executable, CHAT / "chat.py", folder / "model", spy, folder / "chat.weights"]
    replies = subprocess.check_output(command, input=f"{long}\n\nmore\n", text=True).split()
    assert replies == [first, reply_to(f"{long}>{first}<end>more>")]
    counts = [int(line.split()[1]) for line in (tmp_path / "requests").read_text().splitlines()]
    assert counts == [303, 1, 1, 1, 1, 6, 1, 1, 1, 1]


def test_a_full_cache_forgets_the_oldest_turns(folder):
    done = chat(folder, "x" * 900, "y" * 1600, "z" * 900)
    assert done.stdout.split() == [reply_to("x" * 900 + ">"), reply_to("z" * 900 + ">")]
    assert "a prompt of 1601 tokens, and there is room for 1536" in done.stderr
    assert "the oldest 2 messages are forgotten" in done.stderr
    assert "Compiling" not in done.stderr


def test_other_weights_are_refused(folder):
    done = subprocess.run([folder / "chat", folder / "chat.c"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "not the weights that this program was compiled with" in done.stderr
