#!/bin/sh
# Compiles shapes.onnx, builds main.c around it and runs that; then times the model with and without cascades.
#
#   run.sh WEIR FOLDER [circle|square|triangle|cross]
set -eu
weir=$1 folder=$2 shape=${3:-triangle}
here=$(dirname "$0")

"$weir" compile "$here/shapes.onnx" -o "$folder" --io shared --target c
${CC:-cc} -O2 -I "$folder" "$here/main.c" "$folder/shapes.c" -lm -o "$folder/demo"
"$folder/demo" "$shape"

printf '\nlayer by layer  '
"$weir" bench "$here/shapes.onnx" --io shared --no-cascade
printf 'cascaded        '
"$weir" bench "$here/shapes.onnx" --io shared
printf 'least RAM       '
"$weir" bench "$here/shapes.onnx" --io shared --ram min
