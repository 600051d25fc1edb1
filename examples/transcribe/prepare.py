"""Writes encoder.onnx and tokens.h from the files of Whisper's export.

prepare.py MODEL_FOLDER FOLDER
"""

import json
import sys
from pathlib import Path

import onnx
from onnx import TensorProto, compose, helper, utils


def encoder_with_keys(exported: Path) -> onnx.ModelProto:
    """The encoder, and then the keys and values that the cached decoder takes for its cross-attention.

    The export computes those in a second decoder, for the first token. Without its other outputs, little is left of it.
    """
    first_step = onnx.load(exported / "decoder_model.onnx")
    # They need the tokens only for the size of the batch.
    first_step.graph.initializer.append(helper.make_tensor("input_ids", TensorProto.INT64, [1, 1], [0]))
    heard = [output.name for output in first_step.graph.output if ".encoder." in output.name]
    keys = utils.Extractor(first_step).extract_model(["encoder_hidden_states"], heard)
    encoder = onnx.load(exported / "encoder_model.onnx")
    return compose.merge_models(encoder, keys, [("last_hidden_state", "encoder_hidden_states")], prefix2="keys/")


def special_tokens(exported: Path) -> str:
    config = json.loads((exported / "generation_config.json").read_text())
    macros = {
        "START": config["decoder_start_token_id"],
        "END": config["eos_token_id"],
        "FIRST_LANGUAGE": min(config["lang_to_id"].values()),
        "LAST_LANGUAGE": max(config["lang_to_id"].values()),
        "TRANSCRIBE": config["task_to_id"]["transcribe"],
        "NO_TIMESTAMPS": config["no_timestamps_token_id"],
        "SUPPRESSED": ", ".join(map(str, config["suppress_tokens"])),
    }
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


if __name__ == "__main__":
    exported, folder = map(Path, sys.argv[1:])
    onnx.save(encoder_with_keys(exported), folder / "encoder.onnx")
    (folder / "tokens.h").write_text(special_tokens(exported))
