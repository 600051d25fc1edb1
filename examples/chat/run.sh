#!/bin/sh
# Fetches and exports the model, compiles it, builds main.c around it, and chats. It skips the steps that are done.
#
#   PYTHON=... run.sh WEIR FOLDER
set -eu
weir=$1 folder=$2 python=${PYTHON:-python3}
here=$(dirname "$0")

if [ ! -d "$folder/model" ]; then
  echo "Fetching and exporting the model, with a log in $folder/export.log" >&2
  mkdir -p "$folder"
  "$python" -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu \
    -o "$folder/partial" -c "$folder/download" --extra_options hf_token=false > "$folder/export.log" 2>&1 ||
    { tail "$folder/export.log" >&2; exit 1; }
  mv "$folder/partial" "$folder/model"
  rm -rf "$folder/download"
fi

if [ ! -x "$folder/chat" ] || [ -n "$(find "$weir" "$here" "$folder/model" -newer "$folder/chat")" ]; then
  echo "Compiling it" >&2
  "$weir" compile "$folder/model/model.onnx" -o "$folder" --name chat --weights extern \
    --state 'past_key_values.*=present.*' --last logits --dim batch_size=1 --dim kv_cache_dim=64 \
    --dim sequence_length=1..128 --dim past_sequence_length=0..2047 --dim total_sequence_length=1..2048 >&2
  cflags=$("$python" -c 'import json, sys; print(*json.load(sys.stdin)["cflags"])' < "$folder/chat.json")
  ${CC:-cc} -O2 $cflags -I "$folder" "$here/main.c" "$folder/chat.c" -lm -o "$folder/chat"
fi

exec "$python" "$here/chat.py" "$folder/model" "$folder/chat" "$folder/chat.weights"
