def scaling_kernel(name: str, factor: int) -> str:
    """C for a packed function that multiplies one float, and refuses a negative one. Two do not fit in one file."""
    return f"""#include "weir_packed.h"
static const float factor = {factor};
int {name}(void *handle, const weir_any *arguments, int32_t count, weir_any *result) {{
  const float x = *(const float *)arguments[0].as.tensor->data;
  *(float *)arguments[count - 1].as.tensor->data = factor * x;
  return x < 0 ? 9 : 0;
}}
"""
