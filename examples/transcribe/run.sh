#!/bin/sh
# Fetches and exports the model, compiles it, builds main.c around it, and transcribes. It skips the steps that are done.
#
#   PYTHON=... run.sh WEIR FOLDER SOUND [LANGUAGE]
set -eu
[ -n "${3:-}" ] || { echo "usage: run.sh WEIR FOLDER SOUND [LANGUAGE]" >&2; exit 2; }
[ -e "$3" ] || { echo "there is no file $3" >&2; exit 2; }
weir=$1 folder=$2 python=${PYTHON:-python3}
here=$(dirname "$0")
shift 2

if [ ! -d "$folder/model" ]; then
  echo "Fetching and exporting the model, with a log in $folder/export.log" >&2
  mkdir -p "$folder"
  "$python" -m optimum.commands.optimum_cli export onnx -m openai/whisper-tiny --no-post-process \
    --task automatic-speech-recognition-with-past "$folder/partial" > "$folder/export.log" 2>&1 ||
    { tail "$folder/export.log" >&2; exit 1; }
  mv "$folder/partial" "$folder/model"
fi

if [ ! -x "$folder/transcribe" ] || [ -n "$(find "$weir" "$here" "$folder/model" -newer "$folder/transcribe")" ]; then
  echo "Compiling it" >&2
  "$python" "$here/prepare.py" "$folder/model" "$folder"
  "$weir" compile "$folder/encoder.onnx" -o "$folder" --weights extern --dim batch_size=1 >&2
  "$weir" compile "$folder/model/decoder_with_past_model.onnx" -o "$folder" --name decoder --weights extern \
    --state 'past_key_values.*.decoder.*=present.*.decoder.*' --dim batch_size=1 --dim decoder_sequence_length=1 \
    --dim past_decoder_sequence_length=0..447 --dim encoder_sequence_length=1500 >&2
  cflags=$("$python" -c 'import json, sys; print(*json.load(sys.stdin)["cflags"])' < "$folder/encoder.json")
  ${CC:-cc} -O2 $cflags -I "$folder" "$here/main.c" "$folder/encoder.c" "$folder/decoder.c" -lm -o "$folder/transcribe"
fi

exec "$python" "$here/transcribe.py" "$folder" "$@"
