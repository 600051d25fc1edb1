// A kernel's buffers, and which of them each load of a part goes to.
#pragma once

#include <map>

#include "weir/backend/gpu/kernel.h"

namespace weir::gpu {

class KernelBuffers {
 public:
  KernelBuffers(const Graph& graph, const Launch& launch) : graph_(graph), launch_(launch) {}

  std::string temporary(const std::string& stem, Type type, const Shape& shape);

  // The temporary that holds the piece's frame, without its axes of extent 1.
  const std::string& tile(const Piece& piece);

  std::string output(const Tensor& tensor);

  // Some of the term or the value of the piece's part, with its variables bound, as loads of the kernel's buffers.
  Expr local(const Piece& piece, Expr e, bool in_term, const Bindings& bindings);

  Expr tile_load(const Piece& piece, const Index& position);

  // Past the edge of its box a part computes what nothing uses, and its loads may leave their tensors.
  Expr global_load(const Piece& reader, const Expr& read, const Expr& fill);

  // The kernel whose workgroups each run this.
  LaunchKernel finish(Block body) &&;

 private:
  std::string parameter(const std::string& name, Scalar type, const Shape& shape,
                        std::variant<TensorId, Array> argument);

  const Graph& graph_;
  const Launch& launch_;
  LaunchKernel kernel_;
  std::vector<Buffer> temporaries_;
  std::map<const Piece*, std::string> tiles_;
  std::map<std::pair<const Piece*, std::string>, std::string> parameters_;  // A packed constant belongs to its piece.
};

}  // namespace weir::gpu
