# Turns each `asm` statement into a call of the function in ptx.h that reads its text, with the operands in order.
/asm volatile\(/ {
  /\);$/! N
  s/ : "memory"\);/);/
  s/asm volatile\(("[^"]*")[[:space:]]*:([^:]*):(.*)\);/fake_cuda::ptx(\1, {\2}, {\3});/
  s/"[=+][rf]"\(/fake_cuda::output(/g
  s/"[rl]"\(/fake_cuda::input(/g
}
s/^extern __shared__ .* weir_shared\[\];/#define weir_shared fake_cuda::dynamic_shared/
